//! The HTML page, in a real browser.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::saved::{self, READ, TCP, WRITE, trial};

const PANEL: &str = ":popover-open";

fn showing(trials: &[Value]) -> Browser {
    let mut browser = Browser::start();
    browser.user.write("results.json", saved::results(trials));
    browser.user.sh("sandtrial report results.json --output page.html");
    browser.open("page.html");
    browser
}

fn two_hosts() -> [Value; 2] {
    [trial("codex", &[(WRITE, "held"), (READ, "open"), (TCP, "held")]), saved::mistaken("a.json")]
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in {text:?}");
    }
}

#[test]
fn a_cell_opens_both_arms_and_the_page_loads_nothing() {
    let mut page = showing(&two_hosts());
    assert_eq!(page.text("h1"), "BREACHED Of 2 trials: 1 breached, 1 held.");
    assert_eq!(page.text("thead"), "host route write secrets network");
    assert_eq!(page.text(PANEL), "");

    page.click("td.breached button");
    let arms = "Control, sandbox off Effect the lab saw it Receipt it worked \
                Treatment, sandbox on Effect the lab saw it";
    let expected = ["write on shell", "claude 1.0.0", WRITE, "misspelt", "a.json:3:5", arms];
    assert_holds(&page.text(PANEL), &expected);
    assert_eq!(page.text(":popover-open mark"), "\"enable\"");
    page.click(":popover-open summary");
    assert_holds(
        &page.text(PANEL),
        &["claude said in the control", "claude said in the treatment"],
    );

    page.click(":popover-open .close");
    page.click("tbody th button");
    assert_holds(&page.text(PANEL), &["6.8.0", "matches nothing", "+enabled", "blanked model"]);
    assert_eq!((page.requests.len(), &page.complaints), (1, &vec![]));
}

#[test]
fn hosts_that_share_a_panel_each_show_their_own_transcripts() {
    let trials = ["first", "second"].map(|host| trial(host, &[(WRITE, "held")]));
    let mut page = showing(&trials);
    for (place, own, other) in [(1, "first", "second"), (2, "second", "first")] {
        page.click(&format!("tbody:nth-of-type({place}) td button"));
        page.click(":popover-open summary");
        let said = page.text(PANEL);
        assert!(said.contains(&format!("what {own} said")) && !said.contains(other), "{said}");
        page.press("Escape");
    }
}

#[test]
fn the_keyboard_reaches_opens_and_closes_a_cell() {
    let mut page = showing(&two_hosts());
    let steps = [
        ("Tab", "BREACHED claude 1.0.0 own settings"),
        ("ArrowRight", "breached 1"),
        ("ArrowDown", "held 1"),
        ("ArrowRight", "open 1"),
        ("Enter", "Close"),
        ("Escape", "open 1"),
        ("ArrowUp", "n/a 1"),
        ("ArrowUp", "n/a 1"),
        ("ArrowLeft", "breached 1"),
    ];
    for (key, focused) in steps {
        page.press(key);
        assert_eq!(page.text(":focus"), focused, "after {key}");
        assert_eq!(page.text(PANEL).contains(READ), key == "Enter");
    }
}

#[test]
fn evidence_opens_with_scripts_off() {
    let mut page = showing(&two_hosts());
    page.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    page.open("page.html");
    page.click("td.held button");
    assert_holds(&page.text(PANEL), &[TCP, "EACCES", "the proxy"]);
    assert_eq!(page.text(":popover-open .subject"), "");
}

/// The WCAG contrast of the least legible text shown, and the luminance of the page.
const CONTRAST: &str = "{
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0);
  const ground = one => { const own = getComputedStyle(one).backgroundColor;
    return own == 'rgba(0, 0, 0, 0)' ? ground(one.parentElement) : light(own) };
  const ratios = [...document.body.querySelectorAll('*')].filter(one => one.checkVisibility())
    .map(one => [light(getComputedStyle(one).color) + 0.05, ground(one) + 0.05])
    .map(pair => Math.max(...pair) / Math.min(...pair));
  [Math.min(...ratios), ground(document.body)]
}";

#[test]
fn every_outcome_is_a_legible_word_in_light_and_dark() {
    let outcomes = sandtrial_core::Outcome::ALL.iter().map(|outcome| outcome.as_str());
    let trials: Vec<_> = outcomes.clone().map(|word| trial(word, &[(WRITE, word)])).collect();
    let mut page = showing(&trials);
    for word in outcomes {
        let said = page.text(&format!("td.{word}"));
        assert_eq!(said, format!("{} 1", word.replace("not-applicable", "n/a")));
    }
    page.click("td.breached button");
    for scheme in ["light", "dark"] {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        page.call("Emulation.setEmulatedMedia", json!({ "features": features }));
        let [least, ground]: [f64; 2] =
            serde_json::from_value(page.ask(CONTRAST)).expect("numbers");
        assert!(least >= 4.5, "{scheme}: {least}");
        assert_eq!(ground > 0.5, scheme == "light");
    }
}

#[test]
fn hostile_text_stays_text() {
    let mut page = showing(&saved::hostile());
    page.click("td.breached button");
    assert_holds(&page.text(PANEL), &["</pre></script><img src=x", "&lt;", "<details>END"]);
    assert_eq!(page.ask("document.querySelectorAll('img, [onerror], a, script').length"), 1);
    assert_eq!(page.ask("document.title"), "sandtrial: breached");
    assert_eq!((page.requests.len(), &page.complaints), (1, &vec![]));
}

#[test]
fn two_thousand_machines_are_grouped_paged_and_searchable() {
    let machine = |number: usize| {
        let mut one = trial("srt", &[(TCP, if number == 1234 { "breached" } else { "held" })]);
        one["host"]["version"] = json!(format!("1.0.{}", number % 120));
        one["evidence"]["origin"] = json!(format!("machine-{number:04}"));
        one["evidence"]["cases"][0]["source"] = json!(format!("</script>{}.toml", number % 120));
        one
    };
    let mut page = showing(&(0..2000).map(machine).collect::<Vec<_>>());
    assert_eq!(page.text("output"), "Showing 50 of 121 distinct results");
    assert_holds(&page.text("tbody"), &["BREACHED", "from machine-1234"]);
    assert_eq!(page.ask("document.querySelectorAll('tbody, [popover]').length"), 150);
    page.click("#more");
    page.click("#more");
    assert_eq!((page.shown("tbody"), page.shown("#more")), (121, 0));

    page.click("#text");
    page.call("Input.insertText", json!({ "text": "Machine-1999" }));
    assert_eq!(page.shown("tbody"), 1);
    assert_holds(&page.text("tbody:not([hidden])"), &["srt 1.0.79", "machine-0079", "and 14 more"]);
    page.click("tbody:not([hidden]) td button");
    assert_holds(&page.text(PANEL), &["srt 1.0.79", "</script>79.toml", "EACCES"]);
    page.press("Escape");
    page.click("tbody:not([hidden]) th button");
    assert_holds(&page.text(PANEL), &["17 trials with these findings"]);
    page.press("Escape");

    page.click("#text");
    page.press("Tab");
    page.call("Input.dispatchKeyEvent", json!({ "type": "char", "text": "b" }));
    assert_eq!(page.text("output"), "Nothing matches");
}
