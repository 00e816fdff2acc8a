//! `bda shrink`.

use crate::harness::{Folder, assert_near};

const SCHOOLS: &str =
    "school,y,se\nA,28,15\nB,8,10\nC,-3,16\nD,7,11\nE,-1,9\nF,1,11\nG,18,10\nH,12,18\n";

#[test]
fn groups_are_named_and_shrunk() {
    let folder = Folder::new().with("schools.csv", SCHOOLS);
    let json = folder.json("shrink normal schools.csv --se se --plot schools.svg");
    assert_eq!(json["groups"][7]["name"], "H");
    assert_near(&json, "/groups/0/median", 10.24, 0.01);
    assert!(folder.read("schools.svg").contains("unpooled"));
    assert!(folder.run("shrink normal schools.csv --se se").contains("flat hyperprior"));
}

#[test]
fn rows_are_gathered_by_group() {
    let folder = Folder::new()
        .with("rows.csv", "g,y\nb,1\na,0\nb,0\na,NA\nb,1\n")
        .with("sums.csv", "g,y,n\nb,2,3\na,0,1\n");
    assert_eq!(
        folder.json("shrink binomial rows.csv --group g"),
        folder.json("shrink binomial sums.csv --trials n")
    );
}

#[test]
fn faults_are_named() {
    let folder = Folder::new()
        .with("bad.csv", "y,n\nNA,4\n11,10\n3,0\n")
        .with("none.csv", "y,n\n0,5\n0,9\n");
    folder.refuses("shrink binomial bad.csv --trials n", 1, &["line 3", "11", "10"]);
    folder.refuses("shrink poisson bad.csv --exposure n", 1, &["line 4", "'n'"]);
    folder.refuses("shrink binomial none.csv --trials n", 1, &["improper", "--prior"]);
    assert!(
        folder.run("shrink binomial none.csv --trials n --prior beta(1,9)").contains("beta(1,9)")
    );
    folder.refuses("shrink normal none.csv --column y", 2, &["--se"]);
    folder.refuses("shrink poisson none.csv --trials n", 2, &["--trials"]);
}

#[test]
fn measurements_shrink_by_group_and_a_repeating_column_names_nothing() {
    let folder =
        Folder::new().with("d.csv", "team,player,y\na,p,1\na,q,3\nb,r,8\nb,s,9\nc,t,4\nc,u,6\n");
    let teams = folder.json("shrink normal d.csv --column y --group team");
    assert_near(&teams, "/groups/0/unpooled", 2.0, 1e-12);
    assert_near(&teams, "/population/within_sd/median", 1.5, 0.3);
    assert_eq!(folder.json("shrink poisson d.csv")["groups"][1]["name"], "q");
}
