//! Runs every `console` transcript in the README and the manual.
//!
//! `TRYCMD=overwrite cargo test -p bda-cli transcripts` rewrites their output.

use std::{env, fs};

use crate::harness::{copy_samples, root};

#[test]
fn the_manual_shows_what_bda_prints() {
    let manual = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.chain([root().join("README.md")]);
    for page in
        pages.filter(|page| page.is_file() && page.extension().is_some_and(|end| end == "md"))
    {
        // Each page runs in a stand-in for the repository's root, so that it leaves nothing there.
        let folder = tempfile::tempdir().unwrap();
        let samples = folder.path().join("docs/data");
        fs::create_dir_all(&samples).unwrap();
        copy_samples(&samples);
        // Every other test names its paths in full, and so does not mind the change.
        env::set_current_dir(folder.path()).unwrap();
        trycmd::TestCases::new()
            .register_bin("bda", std::path::Path::new(env!("CARGO_BIN_EXE_bda")))
            .case(&page)
            .run();
        env::set_current_dir(root()).unwrap();
    }
}
