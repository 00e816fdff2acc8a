//! The manual's Rust examples, as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../", $path))]
        struct $name;
    )+};
}

pages! {
    Readme: "README.md",
    CoreReadme: "crates/bda-core/README.md",
    ConjugateReadme: "crates/bda-conjugate/README.md",
    HmmReadme: "crates/bda-hmm/README.md",
    StateSpaceReadme: "crates/bda-state-space/README.md",
    ChangepointReadme: "crates/bda-changepoint/README.md",
    DataReadme: "crates/bda-data/README.md",
    ModelReadme: "crates/bda-model/README.md",
    ExactInference: "docs/exact-inference.md",
    ChangePoints: "docs/change-points.md",
    StateSpace: "docs/state-space.md",
    Time: "docs/time.md",
    FittingInRust: "docs/fitting.md",
}
