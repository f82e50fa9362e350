//! The HTML report of `bench`, and its chart downloads.

use crate::{TestDirectory, browser::Browser, support::wait_until};

const VISIBLE_FIGURES: &str =
    "all('figure').filter((it) => it.checkVisibility()).map((it) => it.className)";
const TEXT_IS_INSIDE: &str = "all('text').every((text) => {
    const [box, chart] = [text, text.ownerSVGElement].map((it) => it.getBoundingClientRect());
    return box.left >= chart.left && box.right <= chart.right && box.bottom <= chart.bottom;
})";

#[test]
#[ignore = "needs chromium and chromium-driver"]
fn saved_chart_is_valid_svg_with_measured_values() {
    let directory = TestDirectory::new();
    let sweep = "bench -a lelann,hirschberg-sinclair -n 2,4,8 --order best,descending --runs 6";
    // The command line is embedded in the SVG, and this one needs XML escaping.
    directory.run_with_report(&format!("{sweep} --csv '<a&b>.csv'")).assert_exit_code(0);
    let browser = Browser::new(&directory);
    browser.open_file("page.html");
    assert_eq!(browser.get_texts("tbody tr").len(), 12);
    assert_eq!(
        browser.evaluate_script(VISIBLE_FIGURES),
        serde_json::json!(["logarithmic", "logarithmic", "logarithmic"])
    );
    browser.click_element("figure:nth-child(1) a");
    browser.click_element("label");
    assert_eq!(
        browser.evaluate_script(VISIBLE_FIGURES),
        serde_json::json!(["linear", "linear", "linear"])
    );
    browser.click_element("figure:nth-child(4) a");
    browser.assert_no_logs_or_requests("page.html");

    for name in ["election-time-logarithmic.svg", "messages-linear.svg"] {
        let is_complete = |svg: &String| svg.ends_with("</svg>");
        wait_until("the chart is saved", || {
            std::fs::read_to_string(directory.get_path(name)).ok().filter(is_complete)
        });
        // A standalone SVG file is loaded by a strict XML parser.
        browser.open_file(name);
        assert_eq!(browser.get_texts("parsererror"), [""; 0]);
        assert_eq!(
            browser.evaluate_script("document.documentElement instanceof SVGSVGElement"),
            true
        );
        assert_eq!(browser.evaluate_script(TEXT_IS_INSIDE), true, "{name}");
        assert!(browser.get_text("desc").contains("--runs 6 --csv '<a&b>.csv'"));
        browser.assert_no_logs_or_requests(name);
    }
    assert!(browser.get_texts("title").contains(&"LeLann, best, n = 8: 64".into()));
}
