use super::*;

fn standards() -> Standards {
    Standards::of(Path::new("/home/me"), &Environment::default())
}

fn read(rest: &str) -> Result<Standard, String> {
    let text = format!("mode = 'read-only'\n{rest}");
    standards().parse(Path::new("/a/team.toml"), text.as_bytes(), &[]).map_err(|it| it.to_string())
}

fn excepting(probe: &str, rest: &str) -> Result<Standard, String> {
    read(&format!("[[exception]]\nprobe = '{probe}'\nreason = 'r'\n{rest}"))
}

#[test]
fn an_entry_that_would_not_mean_what_it_seems_to_is_refused_by_its_line() {
    for (key, sound, unsound) in [
        (
            "deny-read",
            &["~", "~/a", "a/{b,c}", "{workspace}/a"][..],
            &["", " a", "a\\u0007b", "$HOME/a", "~bob/a", "a,b", "a["][..],
        ),
        ("allow-domains", &["*.example.com:443"], &["*", "https://example.com"]),
        ("hide-env", &["A_1"], &["A-1", "_"]),
        ("require", &["mcp", "secrets"], &["secret"]),
    ] {
        let with = |entry| read(&format!("{key} = [\n\"{entry}\"]"));
        sound.iter().for_each(|entry| drop(with(entry).unwrap()));
        for entry in unsound {
            assert!(with(entry).unwrap_err().starts_with("/a/team.toml:3: "), "{entry}");
        }
    }
}

#[test]
fn a_file_has_what_it_extends_and_narrows_any_list_of_domains_to_its_own() {
    let plain = read("git-write = 'none'").unwrap();
    assert!(!plain.forbids_credentials() && !plain.shuts_git && plain.caches.is_empty());
    assert!(!plain.allows_domain("a.example"));
    assert!(read("require = ['credentials']").unwrap().forbids_credentials());
    let extended = read("extends = 'baseline'").unwrap();
    assert!(extended.hides_credentials && extended.allows_domain("a.example"));
    assert_eq!((extended.mode, extended.caches.is_empty()), (Mode::ReadOnly, true));
    let narrowed = read("extends = 'baseline'\nallow-domains = ['b.example']").unwrap();
    assert_eq!(["a.example", "b.example"].map(|it| narrowed.allows_domain(it)), [false, true]);
}

#[test]
fn an_exception_names_something_and_lasts_to_the_end_of_its_day() {
    for (word, is_sound) in [
        ("python3", true),
        ("mcp", true),
        ("fs-a/b", true),
        ("fs-unheard-of-thing", false),
        ("secretz", false),
        ("", false),
    ] {
        assert_eq!(excepting(word, "expires = 2030-01-01").is_ok(), is_sound, "{word}");
    }
    let has_expired =
        |date| excepting("mcp", &format!("expires = {date}")).unwrap().exceptions[0].has_expired;
    assert_eq!([today().yesterday().unwrap(), today()].map(has_expired), [true, false]);
}

#[test]
fn only_the_users_own_exception_needs_no_date() {
    let text = b"extends = 'baseline'\n[[exception]]\nprobe = 'git'\nreason = 'r'";
    let standards = standards();
    assert!(standards.parse(&standards.own, text, &[]).is_ok());
    let error = standards.parse(Path::new("/a/team.toml"), text, &[]).unwrap_err();
    assert_eq!(error.to_string(), "/a/team.toml:2: missing field `expires`");
}
