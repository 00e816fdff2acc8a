//! What holds for every command.

use crate::harness::Folder;

/// The commands that `help` lists.
fn commands(help: &str) -> Vec<&str> {
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines
        .filter(|line| !line.starts_with("   "))
        .map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

#[test]
fn each_command_has_an_example_and_a_manual_page() {
    let folder = Folder::new();
    let mut pending = vec![String::new()];
    while let Some(command) = pending.pop() {
        let help = folder.run(&format!("{command} --help"));
        assert!(help.contains("Example") && help.contains(&format!("  bda{command} ")), "{help}");
        assert!(folder.run(&format!("man {command}")).contains(".SH SYNOPSIS"));
        pending.extend(commands(&help).iter().map(|name| format!("{command} {name}")));
    }
}

#[test]
fn completions_know_the_options() {
    assert!(Folder::new().run("completions fish").contains("blank-rows"));
}

#[test]
fn bad_usage_has_status_2() {
    let folder = Folder::new();
    folder.refuses("man --level 95", 2, &["--level", "0.95"]);
    folder.refuses("man --plot x.gif", 2, &[".svg"]);
    folder.refuses("man nothing", 2, &["nothing"]);
}
