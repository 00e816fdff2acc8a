//! What people call the parts of a model.

use bda_hmm::model::{Emission, NamedHmm, Trials};

/// A path in the model file as `--fix` writes it, counting from 1: `emissions.0.states.1.mean` is
/// `x.mean.2`.
pub(super) fn parameter_name(named: &NamedHmm, path: &str) -> String {
    let from_one = |part: &str| {
        part.parse().map_or_else(|_| part.to_owned(), |index: usize| (index + 1).to_string())
    };
    let parts: Vec<_> = path.split('.').collect();
    let (columns, parts) = match parts[..] {
        ["emissions", block, ref rest @ ..] => {
            let block =
                block.parse().ok().and_then(|block: usize| named.schema().emissions().get(block));
            let rest = match rest {
                ["states", state, name, entry @ ..] => [&[*name, *state], entry].concat(),
                _ => rest.to_vec(),
            };
            (block.map(|block| block.columns.join(",")), rest)
        }
        _ => (None, parts),
    };
    columns.into_iter().chain(parts.into_iter().map(from_one)).collect::<Vec<_>>().join(".")
}

/// A block's columns, family and options, such as `x: normal(lags=1)`.
pub(super) fn emission_title(emission: &Emission) -> String {
    let trials = emission.trials.as_ref().map(|trials| match trials {
        Trials::Fixed(count) => count.to_string(),
        Trials::Column(name) => name.clone(),
    });
    let options = [
        ("trials", trials),
        ("exposure", emission.exposure.clone()),
        ("lags", (emission.lags > 0).then(|| emission.lags.to_string())),
        ("predictors", (!emission.predictors.is_empty()).then(|| emission.predictors.join("+"))),
        ("components", emission.components.map(|count| count.to_string())),
        ("shared", emission.shared.clone()),
    ];
    let options: Vec<_> =
        options.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?))).collect();
    let options =
        if options.is_empty() { String::new() } else { format!("({})", options.join(", ")) };
    format!("{}: {}{options}", emission.columns.join(", "), emission.family)
}

/// The name of entry `index` of a state's list or matrix `parameter`, which has `len` entries.
/// `None` is for an entry that another repeats.
pub(super) fn entry_name(
    emission: &Emission,
    parameter: &str,
    index: usize,
    len: usize,
) -> Option<String> {
    let (columns, width) = (&emission.columns, emission.columns.len());
    let (owner, name) = parameter.rsplit_once('.').unwrap_or(("", parameter));
    let component = owner.strip_prefix("components.").and_then(|index| index.parse::<usize>().ok());
    let entry = match name {
        "probabilities" => {
            format!("P({})", emission.symbols.as_ref().unwrap_or(columns).get(index)?)
        }
        "coefficients" if index < emission.lags => format!("lag {}", index + 1),
        "coefficients" => emission.predictors.get(index - emission.lags)?.clone(),
        "covariance" if index / width == index % width => {
            format!("variance {}", columns[index % width])
        }
        "covariance"
            if index / width > index % width || emission.covariance != Default::default() =>
        {
            return None;
        }
        "covariance" => {
            format!("covariance {}, {}", columns[index / width], columns[index % width])
        }
        "weights" => format!("weight {}", index + 1),
        _ if len > 1 => format!("{name} {}", columns.get(index)?),
        _ => name.replace('_', " "),
    };
    Some(
        component.map_or_else(
            || entry.clone(),
            |component| format!("{entry} of part {}", component + 1),
        ),
    )
}
