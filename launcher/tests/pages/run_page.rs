//! The HTML report of `run`, driven by mouse and keyboard events.

use serde_json::json;

use crate::{
    TestDirectory,
    browser::{Browser, END, HOME, LEFT, PAGE_DOWN, RIGHT, SHIFT},
    support::wait_until,
};

fn get_step(browser: &Browser) -> u32 {
    browser.get_text("#position").split(' ').nth(1).unwrap().parse().unwrap()
}

/// Waits until the labels under `selector` equal `texts`, because each step is animated.
fn wait_for_ring_labels(browser: &Browser, selector: &str, texts: &[&str]) {
    let selector = format!("#ring {selector} text");
    wait_until(&format!("{selector} is {texts:?}"), || {
        (browser.get_texts(&selector) == texts).then_some(())
    });
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn buttons_keys_and_clicks_navigate_election_steps() {
    let directory = TestDirectory::new();
    directory.run_with_report("run --ids 5,2,8,1,9").assert_exit_code(0);
    let browser = Browser::new(&directory);
    browser.open_file("page.html");
    assert_eq!(browser.get_text("#position"), "step 0 of 21");
    wait_for_ring_labels(&browser, ".asleep", &["5", "2", "8", "1", "9"]);

    let clicks =
        [("back", 0), ("forward", 1), ("hop-forward", 5), ("hop-forward", 10), ("back", 9)];
    for (button, expected) in
        clicks.into_iter().chain([("hop-back", 5), ("last", 21), ("first", 0)])
    {
        browser.click_element(&format!("#{button}"));
        assert_eq!(get_step(&browser), expected, "{button}");
    }
    let keys: [(&[char], _); 8] = [
        (&[END], 21),
        (&[RIGHT], 21),
        (&[LEFT], 20),
        (&[HOME], 0),
        (&[SHIFT, RIGHT], 5),
        (&[PAGE_DOWN], 6),
        (&[SHIFT, LEFT], 5),
        (&[RIGHT], 6),
    ];
    for (keys, expected) in keys {
        browser.press_keys(keys);
        assert_eq!(get_step(&browser), expected, "{keys:?}");
    }
    assert_eq!(
        browser.get_text("#sentence"),
        "Node 5 receives 9 from prev and drops 9, since 5 beats 9."
    );
    wait_for_ring_labels(&browser, ".message.taken", &["9"]);
    wait_for_ring_labels(&browser, ".message:not(.taken)", &["5", "2", "8", "1"]);
    browser.press_keys(&[SHIFT, RIGHT]);
    wait_for_ring_labels(&browser, ".passive", &["8", "9"]);

    browser.click_element("#diagram .star");
    assert_eq!(
        browser.get_text("#sentence"),
        "Node 1 receives 1 from prev, has won (its identity went all the way round) \
         and sends end to next."
    );
    assert_eq!(
        browser.get_texts("#code [aria-current]"),
        ["if id = me: I have won; send end to next"]
    );
    assert_eq!(browser.get_texts("#variables .acting td"), ["1", "elected", "1"]);
    wait_for_ring_labels(&browser, ".elected", &["1"]);

    // The slider has the focus after this click; an arrow key must still advance only one step.
    browser.click_element("#scrub");
    let middle = get_step(&browser);
    assert!((10..=11).contains(&middle), "{middle}");
    browser.press_keys(&[RIGHT]);
    assert_eq!(get_step(&browser), middle + 1);
    browser.assert_no_logs_or_requests("page.html");

    browser.open_file("page.html#12");
    assert_eq!(get_step(&browser), 12);
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn playback_animates_pauses_and_stops_at_end() {
    let directory = TestDirectory::new();
    directory.run_with_report("run --ids 5,2,8,1,9 -a franklin").assert_exit_code(0);
    let browser = Browser::new(&directory);
    browser.open_file("page.html#1");
    let get_transform = || browser.evaluate_script("all('.message')[0].getAttribute('transform')");
    let initial_transform = get_transform();
    // At 1/8 speed, playback cannot finish before the test pauses it.
    (0..3).for_each(|_| browser.click_element("#slower"));
    browser.press_keys(&[' ']);
    assert_eq!(browser.get_text("#play"), "Pause");
    wait_until("the message moves", || (get_transform() != initial_transform).then_some(()));
    browser.press_keys(&[' ']);
    assert_eq!(browser.get_text("#play"), "Play");
    assert!(get_step(&browser) < 36);

    (0..7).for_each(|_| browser.press_keys(&['+']));
    assert_eq!(browser.get_text("#speed"), "16×");
    browser.click_element("#play");
    wait_until("playback ends", || (browser.get_text("#play") == "Play").then_some(()));
    assert_eq!(
        browser.get_text("#sentence"),
        "Node 1 is the leader, after 30 messages and 18 hops."
    );
    assert_eq!(browser.get_texts("#sent, #in-flight"), ["30 sent", "0 in flight"]);
    browser.assert_no_logs_or_requests("page.html");
}

/// True if every node is inside the window, does not overlap the next, and contains its label.
const NODES_DO_NOT_OVERLAP: &str = "all('#nodes .body').every((body, i, bodies) => {
    const [own, next, text] = [body, bodies[(i + 1) % bodies.length], body.parentNode.querySelector('text')]
        .map((shape) => shape.getBoundingClientRect());
    const apart = bodies.length == 1 || Math.hypot(own.x - next.x, own.y - next.y) >= own.width;
    return apart && own.left >= 0 && own.bottom <= innerHeight && text.width <= 1.15 * own.width;
})";
const NOTHING_OVERFLOWS: &str = "document.documentElement.scrollWidth <= innerWidth
    && all('nav')[0].getBoundingClientRect().bottom <= innerHeight
    && all('#sentence').every((box) => box.scrollHeight <= box.clientHeight)";

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn report_fits_viewport_and_matches_result_for_every_algorithm_and_ring_size() {
    let directory = TestDirectory::new();
    let browser = Browser::new(&directory);
    let algorithms = ["lelann", "chang-roberts", "franklin", "hirschberg-sinclair", "peterson"];
    let names = format!("--ids {0}a,{0}b,{0}c", "long-name-".repeat(6));
    for algorithm in algorithms {
        for ring in ["-n 1", "-n 2", "-n 5", "-n 64 --simulate", &names] {
            let case = format!("run -a {algorithm} {ring} --json");
            let result = directory.run_with_report(&case).assert_exit_code(0).parse_json();
            browser.open_file("page.html");
            browser.click_element("#scrub");
            assert_eq!(browser.evaluate_script(NODES_DO_NOT_OVERLAP), true, "{case}");
            assert_eq!(browser.evaluate_script(NOTHING_OVERFLOWS), true, "{case}");
            browser.press_keys(&[END]);
            assert_eq!(browser.get_text("#sent"), format!("{} sent", result["messages"]), "{case}");
            assert_eq!(
                browser.get_text("#hop"),
                format!("hop {}", result["observed_hops"]),
                "{case}"
            );
            assert_eq!(browser.get_texts("#ring .elected").len(), 1, "{case}");
            assert_eq!(browser.get_texts("#ring .not-elected").len() + 1, result["n"], "{case}");
            browser.assert_no_logs_or_requests("page.html");
        }
    }
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn report_renders_killed_node_in_failed_state() {
    let directory = TestDirectory::new();
    directory.run_with_killed_node();
    let browser = Browser::new(&directory);
    browser.open_file("page.html");
    assert!(browser.get_text(".verdict").starts_with("failed: node 8"));
    browser.press_keys(&[END]);
    assert!(browser.get_text("#sentence").starts_with("The election fails: node 8"));
    wait_for_ring_labels(&browser, ".failed", &["8"]);
    wait_for_ring_labels(&browser, ".active", &["5", "2"]);
    assert!(!browser.get_texts("#ring .message.lost").is_empty());
    browser.assert_no_logs_or_requests("page.html");
}

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn large_numbers_and_markup_are_rendered_verbatim() {
    let directory = TestDirectory::new();
    let browser = Browser::new(&directory);
    let large_ids = ["18446744073709551615", "18446744073709551614", "-9223372036854775807"];
    let markup_ids = ["</script><img/src=x/onerror=alert(1)>", "<!--<script>", "<b>&amp'"];
    for ids in [large_ids, markup_ids] {
        directory.write_file("ids.txt", &ids.join("\n"));
        directory.run_with_report("run --ids-file ids.txt").assert_exit_code(0);
        browser.open_file("page.html#2");
        assert!(browser.get_text("#sentence").starts_with(&format!("Node {} (#", ids[1])));
        assert_eq!(browser.get_texts(".result td:nth-child(2)"), ids);
        assert_eq!(browser.get_texts("#nodes title"), ids.map(|id| format!("node {id}")));
        assert_eq!(
            browser.evaluate_script("[all('img, b').length, all('script').length]"),
            json!([0, 2])
        );
        browser.assert_no_logs_or_requests("page.html");
    }

    // Put markup in a message body, in the command line, and in the invalid-leader error.
    let markup = markup_ids[0];
    let lines = [
        json!({"type": "send", "to": "next", "body": markup}),
        json!({"type": "decide", "leader": markup}),
        json!({"type": "wait"}),
    ];
    let program = format!(
        "read -r _; printf '%s\\n' '{}' '{}' '{}'; read -r _",
        lines[0], lines[1], lines[2]
    );
    directory.write_file("program.sh", &program);
    directory
        .run_with_report(&format!("run --ids a --program 'sh program.sh \"{markup}\"'"))
        .assert_exit_code(1);
    browser.open_file("page.html#1");
    for selector in ["#sentence", ".message title", "dd", ".error"] {
        assert!(browser.get_texts(selector).concat().contains(markup), "{selector}");
    }
    assert_eq!(
        browser.evaluate_script("[all('img, b').length, all('script').length]"),
        json!([0, 2])
    );
    browser.assert_no_logs_or_requests("page.html");
}
