//! What the small languages of priors, families and terms share.

use crate::report::quoted;

/// The trimmed parts of `text` between each `separator` that is outside brackets and quotes.
///
/// # Errors
/// In words, if those do not pair up.
pub fn split_outside(text: &str, separator: char) -> Result<Vec<&str>, String> {
    let (mut parts, mut start, mut depth, mut in_quotes) = (Vec::new(), 0, 0_isize, false);
    for (place, character) in text.char_indices() {
        match character {
            '"' => in_quotes = !in_quotes,
            _ if in_quotes => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if character == separator && depth == 0 => {
                parts.push(text[start..place].trim());
                start = place + separator.len_utf8();
            }
            _ => {}
        }
        if depth < 0 {
            break;
        }
    }
    if depth != 0 || in_quotes {
        return Err(format!("the brackets or quotes of {} do not pair up", quoted(text)));
    }
    parts.push(text[start..].trim());
    Ok(parts)
}

/// `text` without its quotes, if it is one name in double quotes.
pub fn unquoted(text: &str) -> Option<&str> {
    text.strip_prefix('"')?.strip_suffix('"').filter(|name| !name.contains('"'))
}

/// The function and the arguments of `text`, if it is one call such as `lag(x,2)`.
pub fn call(text: &str) -> Option<(&str, Vec<&str>)> {
    let (function, inside) = text.trim().strip_suffix(')')?.split_once('(')?;
    Some((function.trim(), split_outside(inside, ',').ok()?))
}
