//! Tests for each supported latency table format.

use proptest::{collection, prelude::*, test_runner::RngSeed};

use super::LatencyTable;
use crate::plan::{Arrange, Sites};

const PLAIN: &str = "ms,A,New York,C\nA,,10,20.5\nNew York,10,,30\nC,20.5,30,\n";
const LONG_FORM: &str = "from,to,rtt_ms\nA,New York,10\nA,C,20.5\nNew York,C,30\n";
const UNNAMED: &str = "0,70,140\n70,0,90\n140,90,0\n";

/// Parses `text`, and returns the table in its canonical form.
#[track_caller]
fn normalize_table(text: &str) -> String {
    match LatencyTable::parse(text) {
        Ok(table) => table.to_csv().unwrap(),
        Err(error) => panic!("{error:#}:\n{text}"),
    }
}

/// Returns the site of each node in a ring of `node_count`, or the error message.
fn build_ring(text: &str, arrange: Arrange, node_count: usize) -> Result<String, String> {
    let sites = LatencyTable::parse(text)
        .and_then(|table| Sites::new(Some(table.into()), arrange, node_count))
        .map_err(|error| format!("{error:#}"))?;
    Ok((0..node_count).flat_map(|position| sites.name(position)).collect::<Vec<_>>().join(" "))
}

#[test]
fn common_formats_parse_to_equal_tables() {
    let expected = "ms,A,New York,C\nA,0,10,20.5\nNew York,10,0,30\nC,20.5,30,0\n";
    for text in [
        PLAIN,
        expected,
        &PLAIN.replace(',', "\t").replace("ms", "").replace('\n', "\r\n"),
        &PLAIN.replace(',', ";").replace('.', ","),
        &PLAIN.replace(',', "   "),
        &PLAIN.replace(',', " ").replace("New York", "\"New York\""),
        &format!("Round trips, A, 2024\n\n{PLAIN}"),
        &format!("From A to C\n{}", PLAIN.replace(',', " ").replace("New York", "\"New York\"")),
        &format!("#,C,A,New York,D\n{PLAIN}"),
        &format!("{PLAIN}Total,30.5,40,50.5\nMeasured in March\n"),
        ",a,NEW YORK,C\nA,,10,20.5\nNew York,,,30\nC\n",
        ",A,New York,C\nA\nNew York,10\nC,20.5 ms,30\n",
        ",A,New York,C\nA,0,10,20.5\nNew York,0,0,30\nC,0,0,0\n",
        ",A,New York\nNew York,10\nC,20.5,30\n",
        ",New York,C\nA,10,20.5\nNew York,,30\n",
        ",A,New York,C,Average\nA,,10,20.5,15\nNew York,10,,30,20\nC,20.5,30,,25\n",
        "A  New York  C\nA  10  20.5\nNew York  30\nC\n",
        "| | A | New York | C |\n|-|-|-|-|\n| A | - | 10 | 20.5 |\n| New York | | 0 | 30 |\n",
        ",A,New York,C,Remarks\nA,,10,20.5,checked\nNew York,10,,30\nC,20.5,30,\n",
        &format!(",,{}", PLAIN.replace('\n', "\n,,")),
        &format!("Pings from Europe, to Asia, 2024\n{PLAIN}"),
        // Only the rows or only the columns have names.
        "A,0,10,20.5\nNew York,10,0,30\nC,20.5,30,0\n",
        "A,New York,C\n0,10,20.5\n10,0,30\n20.5,30,0\n",
    ] {
        assert_eq!(normalize_table(text), expected, "{text}");
    }
}

#[test]
fn markdown_and_long_form_tables_match_plain_csv() {
    for text in [
        "| | A | New York | `C` |\n|:-|-:|-:|-:|\n| **A** | - | **10** | 20.5 |\n| __New York__ | | | 30 |",
        // `#` is the corner cell, and the columns are in another order than the rows.
        "# Round trips\n#,C,A,New York\nA,20.5,,10\nNew York,30,10,\nC,,20.5,30\n",
        "| # | C | A | New York |\n|-|-|-|-|\n| A | 20.5 |\n| New York | 30 | 10 |\n| C |",
        "\"#\",\"C\",\"A\",\"New York\"\nA,20.5\nNew York,30,10\nC\n",
        // The row C has no column.
        "ms,A,New York\nA,,10\nNew York,10,\nC,20.5,30\n",
        LONG_FORM,
        &LONG_FORM.replace(',', ";").replace('.', ","),
        &LONG_FORM.replace(',', "\t"),
        &LONG_FORM.replace("from,to,rtt_ms\n", ""),
        &LONG_FORM.replace("from,to,rtt_ms", "site1,site2,value"),
        &LONG_FORM.repeat(2),
        &LONG_FORM.replace("_ms", "\n,,ms"),
        &LONG_FORM.replace("New York,C", "new\u{a0}york,c"),
        "Pings\nmin_ms,avg_ms,Destination,Source region\n1,10,New York,A\n1,20.5,C,A\n1,30,C,New York",
    ] {
        assert_eq!(normalize_table(text), normalize_table(PLAIN), "{text}");
    }
}

#[test]
fn unnamed_matrix_has_numbered_sites() {
    let expected = "ms,1,2,3\n1,0,70,140\n2,70,0,90\n3,140,90,0\n";
    for text in [
        UNNAMED,
        &UNNAMED.replace(',', " "),
        &UNNAMED.replace(',', ", "),
        &UNNAMED.replace(',', "; "),
        &UNNAMED.replace(',', "\t"),
        &format!("Round trips\n{UNNAMED}"),
        &format!("# RTT in ms\n{}", UNNAMED.replace(',', " ")),
        &format!("Round trip times\n{}", UNNAMED.replace(',', " ")),
        "0.0,70,140\n70,-,90\n140,90,-",
        "0\n70,0\n140,90,0",
        "0 70 140\n0 90\n0",
        ",70,140\n,,90\n,,",
        // The numbers 1, 2 and 3 are names.
        expected,
        &expected.replace("ms", ""),
        &expected.replace("ms", "#"),
        &expected.replace("ms,", ""),
        &format!("1,2,3\n{UNNAMED}"),
        &format!("Round trips from here to there\n{}", expected.replace(',', " ")),
        ",2,3\n1,70,140\n2,,90",
        "from,to,ms\n1,2,70\n1,3,140\n2,3,90",
    ] {
        assert_eq!(normalize_table(text), expected, "{text}");
    }
    for text in ["inf,70,140\n70,inf,90\n140,90,inf", ",70.5,140\n70.5,0,90\n140,90,0"] {
        assert_eq!(build_ring(text, Arrange::Given, 3).unwrap(), "1 2 3");
    }
    for corner in ["", "-", "AS"] {
        let text = format!("{corner},70,140\n70,0,90\n140,90,0");
        assert_eq!(normalize_table(&text), "ms,70,140\n70,0,90\n140,90,0\n");
    }
}

#[test]
fn round_trips_are_required_only_for_ring_links() {
    let text = "ms,A,B,C,D\nA,self,1,,4\nB,1,,2,timeout\nC,,2,,3\nD,4,,3,\n";
    for text in [text, &normalize_table(text)] {
        assert_eq!(build_ring(text, Arrange::Given, 4).unwrap(), "A B C D");
        assert_eq!(build_ring(text, Arrange::Given, 2).unwrap(), "A B");
        assert!(build_ring(text, Arrange::Given, 3).unwrap_err().contains("between C and A"));
        assert!(build_ring(text, Arrange::Given, 5).unwrap_err().contains("line 2, A to A"));
    }
    let text = "ms,A,B,C,D\nA,,,60000,60000\nB,,,60000,60000\nC,,,,0.001\n";
    assert!(build_ring(text, Arrange::Given, 4).unwrap_err().contains("between A and B"));
    assert_eq!(build_ring(text, Arrange::Shortest, 4).unwrap(), "A C B D");
}

#[test]
fn invalid_tables_report_specific_errors() {
    let long_name = "n".repeat(257);
    let too_many_pairs: String = (0..501).map(|index| format!("a,s{index},1\n")).collect();
    for (text, expected) in [
        (&*PLAIN.replace("30", ""), "there is no round trip between New York and C"),
        (&PLAIN.replace("30", "-3"), "line 3, New York to C: \"-3\" is not"),
        (&PLAIN.replace('C', "A"), "the site \"A\" is named twice"),
        (&PLAIN.replace('.', ","), "line 2 has too many values for 3 sites"),
        (&PLAIN.replace('C', &long_name), "over 256 bytes"),
        ("A B C\nA 1 2\nB 1 0 3\nC 2 3\n", "write - in each empty cell"),
        (&PLAIN.replace("ms", "us"), "must be in ms"),
        (&format!("RTT (µs)\n{}", PLAIN.replace("ms", "")), "must be in ms"),
        (&format!("RTT (µs)\n{UNNAMED}"), "must be in ms"),
        (&PLAIN.replace("\nNew York", "\nNY"), "the row \"NY\" has no column"),
        ("ms,A,B,C\nA,1,9,9\nBee,9,1,9\nC,9,9,1", "the row \"Bee\" has no column"),
        ("ms,A,B,C\nBee,9,0,9\nA,0,9,9\nC,9,9,0", "the row \"Bee\" has no column"),
        ("?,70.5,140\n70.5,0,90\n140,90,0", "line 1 could be site names or round trips"),
        (&LONG_FORM.replace("10", "lost"), "line 2, A to New York: \"lost\" is not"),
        ("-,70,140\n70,-,90\n140,90,-", "line 1 could be site names or round trips"),
        (&LONG_FORM.replace("_ms", "\n,,us"), "must be in ms"),
        ("", "expected a row of site names"),
        ("70\n140,90", "expected a row of site names"),
        ("1,2,70\n1,3,140\n2,3,90", "expected a row of site names"),
        (&UNNAMED.replacen("70", "7O", 1), "expected a row of site names"),
        (&UNNAMED.replace("90", "9O"), "line 2, 2 to 3: \"9O\" is not"),
        ("0,1,2\n1,0,5\n2,5,0", "line 1 could be site names or round trips"),
        (",70,140\n70,,90\n140,90,", "line 1 could be site names or round trips"),
        (&LONG_FORM.replace("_ms", "_us"), "must be in ms"),
        (&LONG_FORM.replace("_ms", "_s"), "must hold round trips in ms"),
        (&LONG_FORM.replace("rtt", "one_way"), "must hold round trips in ms"),
        (&LONG_FORM.replace("rtt_ms", "min_ms,max_ms"), "could hold the round trips"),
        (&LONG_FORM.replace('.', ","), "line 3: expected 3 cells, and found 4"),
        (&format!("{LONG_FORM}A,C,21"), "lines 3 and 5 give different round trips from A to C"),
        (&too_many_pairs, "at most 500 sites"),
        (&"1,".repeat(501), "at most 500 sites"),
    ] {
        let error = build_ring(text, Arrange::Given, 3).expect_err(text);
        assert!(error.contains(expected), "{text}\n{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..<_>::default() })]

    #[test]
    fn parsed_table_round_trips_through_csv(
        text in "((A|B|0|1|2|70|from|to|#|-|\"|)([,; |](A|B|0|1|2|70|to|-|)){0,3}\n){0,4}",
    ) {
        if let Ok(table) = LatencyTable::parse(&text) {
            let csv = table.to_csv().unwrap();
            // A name with a separator or with no letter cannot be recognised in a file.
            if table.names.iter().all(|name| name.chars().all(char::is_alphanumeric)) {
                prop_assert_eq!(normalize_table(&csv), csv);
            }
        }
    }

    #[test]
    fn all_matrix_formats_preserve_values(
        site_count in 2..7usize,
        values in collection::vec(3..300u64, 36),
        is_symmetric: bool,
        separator in "[,;\t |]",
    ) {
        let get_value = |from: usize, to: usize| match from.cmp(&to) {
            std::cmp::Ordering::Equal => 0,
            std::cmp::Ordering::Greater if is_symmetric => values[6 * to + from],
            _ => values[6 * from + to],
        };
        let (mut unnamed, mut named, mut long_form) = (String::new(), String::from("#"), String::from("from,to,ms"));
        named.extend((0..site_count).map(|to| format!(",s{to}")));
        for from in 0..site_count {
            let row: Vec<_> = (0..site_count).map(|to| get_value(from, to).to_string()).collect();
            unnamed += &format!("{}\n", row.join(","));
            named += &format!("\ns{from},{}", row.join(","));
            long_form.extend(row.iter().enumerate().map(|(to, value)| format!("\ns{from},s{to},{value}")));
        }
        for text in [unnamed, named, long_form] {
            let table = LatencyTable::parse(&text.replace(',', &separator)).unwrap();
            prop_assert_eq!(table.names.len(), site_count);
            for (from, to) in (0..site_count * site_count).map(|index| (index / site_count, index % site_count)) {
                prop_assert_eq!(table.find_round_trip_ns(from, to), Some(get_value(from, to) * 1_000_000));
            }
        }
    }
}
