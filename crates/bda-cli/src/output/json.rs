//! JSON for people to read, with each row of a matrix on one line.

use std::io::{Result, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Writes `value` as JSON, which has no infinities: they become `null`, as NaN does.
pub(crate) fn write_json(out: &mut impl Write, value: &impl Serialize) -> Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, Layout::default()))?;
    out.write_all(b"\n")
}

/// Starts a line at each key, and at each list or object inside a list.
#[derive(Default)]
struct Layout {
    open: Vec<Container>,
}

struct Container {
    is_list: bool,
    spans_lines: bool,
}

impl Layout {
    fn new_line(&mut self, out: &mut (impl Write + ?Sized)) -> Result<()> {
        out.write_all(b"\n")?;
        self.open.iter().try_for_each(|_| out.write_all(b"  "))
    }

    fn break_container(&mut self, out: &mut (impl Write + ?Sized)) -> Result<()> {
        self.open.last_mut().into_iter().for_each(|container| container.spans_lines = true);
        self.new_line(out)
    }

    fn begin(&mut self, out: &mut (impl Write + ?Sized), bracket: u8) -> Result<()> {
        if self.open.last().is_some_and(|parent| parent.is_list) {
            self.break_container(out)?;
        }
        self.open.push(Container { is_list: bracket == b'[', spans_lines: false });
        out.write_all(&[bracket])
    }

    fn end(&mut self, out: &mut (impl Write + ?Sized), bracket: u8) -> Result<()> {
        if self.open.pop().is_some_and(|container| container.spans_lines) {
            self.new_line(out)?;
        }
        out.write_all(&[bracket])
    }
}

impl Formatter for Layout {
    /// JSON need not escape the control characters above ASCII, but a terminal may obey them.
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> Result<()> {
        let mut written = 0;
        for (place, control) in text.char_indices().filter(|(_, each)| each.is_control()) {
            write!(out, "{}\\u{:04x}", &text[written..place], u32::from(control))?;
            written = place + control.len_utf8();
        }
        out.write_all(&text.as_bytes()[written..])
    }

    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.begin(out, b'[')
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> Result<()> {
        match self.open.last() {
            _ if first => Ok(()),
            Some(list) if list.spans_lines => out.write_all(b","),
            _ => out.write_all(b", "),
        }
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.end(out, b']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.begin(out, b'{')
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> Result<()> {
        if !first {
            out.write_all(b",")?;
        }
        self.break_container(out)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> Result<()> {
        self.end(out, b'}')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_has_a_line_per_row() {
        let mut out = Vec::new();
        write_json(&mut out, &serde_json::json!({"a": [[1, 2], [3, f64::NEG_INFINITY]], "b": {}}))
            .unwrap();
        let expected = "{\n  \"a\": [\n    [1, 2],\n    [3, null]\n  ],\n  \"b\": {}\n}\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
