//! `bda elicit`.

use crate::harness::{Folder, assert_near};

#[test]
fn the_printed_prior_has_the_stated_quantiles() {
    let folder = Folder::new();
    let found = folder.json("elicit beta 0.5=1e-4 0.9=2e-4 --plot prior.svg");
    assert_eq!(found["family"], "beta");
    let prior = found["prior"].as_str().unwrap();
    assert_near(&folder.json(&format!("distribution {prior} --cdf 2e-4")), "/cdf/0", 0.9, 1e-10);
    assert!(
        folder.run("elicit gamma --mean 3 --sd 1.5").starts_with("Prior: gamma(4.0,1.33333333333)")
    );
}

#[test]
fn faults_are_named() {
    let folder = Folder::new();
    folder.refuses("elicit normal 0.1=5 0.9=-5", 1, &["0.1=5", "0.9=-5"]);
    folder.refuses("elicit beta 0.5=0.3", 2, &["two quantiles"]);
}
