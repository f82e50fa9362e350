//! The playground, driven by mouse and keyboard events.

use serde_json::json;

use crate::{
    TestDirectory,
    browser::{Browser, END, ENTER, LEFT, TAB},
    serve::Server,
    support::wait_until,
};

#[track_caller]
fn wait_for_text(browser: &Browser, selector: &str, text: &str) {
    let has_text = || browser.get_texts(selector).concat().contains(text).then_some(());
    wait_until(&format!("{selector} has {text:?}"), has_text);
}

/// Clicks each of the space-separated `steps`, and waits until it is rendered.
fn click_steps(browser: &Browser, steps: &str) {
    for step in steps.split(' ') {
        let old_position = browser.get_text("#position");
        browser.click_element(&format!("[data-step={step}]"));
        wait_until(step, || (browser.get_text("#position") != old_position).then_some(()));
    }
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn clicks_step_through_election_and_support_undo_and_branching() {
    let directory = TestDirectory::new();
    let (server, browser) = (Server::start(&directory, "--ids 3,1,2"), Browser::new(&directory));
    browser.open_url(&server.url);
    click_steps(&browser, "w0 w1 w2 p1 p2 p0 p0 p1 p1");
    assert_eq!(browser.get_texts("#ring .elected text"), ["1"]);
    click_steps(&browser, "p2 p0 p1");
    assert_eq!(browser.get_text(".verdict"), "leader 1, verified");
    assert!(browser.get_text("#counts").starts_with("Messages: 9 of 9"));

    (0..9).for_each(|_| browser.press_keys(&[LEFT]));
    wait_for_text(&browser, "#position", "step 3");
    click_steps(&browser, "p0");
    let sentence =
        "Node 3 receives 2 from prev, cannot win (since 2 beats 3) and passes 2 on to next.";
    assert_eq!(browser.get_text("#sentence"), sentence);
    assert_eq!(browser.get_texts("#code [aria-current]"), ["best := id; send id to next"]);
    assert_eq!(browser.get_texts("#variables .acting td"), ["3", "passive", "2"]);

    // The URL encodes the whole state.
    let url = browser.evaluate_script("location.href").as_str().unwrap().to_string();
    assert!(url.ends_with("steps=w0.w1.w2.p0"), "{url}");
    browser.open_url("about:blank");
    browser.open_url(&url);
    assert_eq!(browser.get_text("#sentence"), sentence);

    browser.evaluate_script("document.querySelector('[name=beside]').focus()");
    wait_until("a choice has the focus", || {
        browser.press_keys(&[TAB]);
        (browser.evaluate_script("document.activeElement.matches('.choice')") == true).then_some(())
    });
    browser.press_keys(&[ENTER]);
    wait_for_text(&browser, "#position", "step 5");
    browser.press_keys(&[END]);
    wait_for_text(&browser, ".verdict", "leader 1, verified");
    browser.click_element("#save");
    wait_until("the page is saved", || directory.get_path("run.html").exists().then_some(()));
    browser.open_file("run.html#4");
    assert_eq!(browser.get_text("#sentence"), sentence);
    browser.assert_no_logs_or_requests("run.html");
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn user_rearranges_ring_and_compares_two_algorithms() {
    let directory = TestDirectory::new();
    let (server, browser) = (Server::start(&directory, "--ids 3,1,2,4"), Browser::new(&directory));
    browser.open_url(&server.url);
    browser.drag_element("#nodes > :nth-child(1)", "#nodes > :nth-child(3)");
    wait_for_text(&browser, "#nodes text", "2134");
    browser.click_element("[value=worst]");
    wait_for_text(&browser, "#nodes text", "1234");

    browser.open_url(&format!("{}&beside=franklin", server.url));
    let get_frame_texts = |selector: &str| {
        let text = format!("side.contentDocument.querySelector({selector:?}).textContent");
        browser.evaluate_script(&format!("all('iframe').map((side) => {text})"))
    };
    browser.click_element("#last");
    wait_until("both elections end", || {
        (get_frame_texts(".verdict") == json!(vec!["leader 1, verified"; 2])).then_some(())
    });
    assert_eq!(get_frame_texts("h1"), json!(["Chang-Roberts", "Franklin"]));
    browser.click_element("#real");
    let count_timed_frames =
        || get_frame_texts("#measured").to_string().matches("on 4 real processes").count();
    wait_until("both elections are timed", || (count_timed_frames() == 2).then_some(()));
    assert_eq!(browser.read_log("browser"), [""; 0]);
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn layout_fits_desktop_and_mobile_viewports_for_every_algorithm_and_ring_size() {
    let directory = TestDirectory::new();
    let (server, browser) = (Server::start(&directory, ""), Browser::new(&directory));
    for (width, height) in [(1366, 768), (390, 844)] {
        browser.resize_viewport(width, height);
        for kind in ringleader_core::algorithm::Kind::IN_ANY_MODEL {
            for node_count in [3, 8, 32] {
                browser.open_url(&format!(
                    "{}?algorithm={kind}&nodes={node_count}&then=end",
                    server.url
                ));
                let fits = "document.documentElement.scrollWidth <= innerWidth
                    && all('nav')[0].getBoundingClientRect().bottom <= innerHeight + 1";
                assert_eq!(browser.evaluate_script(fits), true, "{kind} {node_count} {width}");
                assert_eq!(
                    browser.get_texts("#diagram .labels text").is_empty(),
                    node_count > 8,
                    "{kind} {node_count}"
                );
            }
        }
    }
    assert_eq!(browser.read_log("browser"), [""; 0]);
}

/// A program that decides on the first identity it receives, which is wrong on most rings.
const PREMATURE_PROGRAM: &str = r#"
from ring import NEXT, PREV, decide, me, receive, send, show
send(NEXT, me)
heard = receive(PREV)
show(heard=heard)
print("I heard", heard)
decide(min(me, heard))
"#;

#[test]
#[ignore = "needs chromium, chromium-driver and python3"]
fn check_failure_opens_at_failing_step() {
    let directory = TestDirectory::new();
    directory.write_file("hasty.py", PREMATURE_PROGRAM);
    directory.write_file("ring.py", include_str!("../../../examples/python/ring.py"));
    let stdout = directory
        .run_launcher("check --program 'python3 hasty.py' --ids 1,2,3")
        .assert_exit_code(1)
        .stdout;
    let flags =
        stdout.lines().find_map(|line| line.split_once("launcher serve ")).expect(&stdout).1;
    let (server, browser) = (Server::start(&directory, flags), Browser::new(&directory));
    browser.open_url(&server.url);
    let cause = "node 3 names 2 as the leader, and it should be 1";
    assert!(browser.get_text("#sentence").contains(cause), "{}", browser.get_text("#sentence"));
    assert_eq!(browser.get_texts("#variables .acting td"), ["3", "failed", "2"]);
    assert_eq!(browser.get_text("#printed"), "I heard 2");
    browser.click_element("#back");
    wait_for_text(&browser, ".verdict", "Click a message");
    assert_eq!(browser.get_texts("[data-step=p2] text"), ["2"]);
}
