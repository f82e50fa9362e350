use ringleader_proto::Elect;

use super::{chart_data::DataPoint, *};
use crate::{
    bench::{MessageCurves, Sample, Series},
    html::simulate_election,
    outcome::Measurement,
};

/// Builds a series of 20 samples on one ring, with election times of 1 to 20 microseconds.
fn build_series(algorithm: &str, node_count: usize, order: Order) -> Series {
    let ids = order.build_ids(node_count as u32, 1, algorithm.parse().ok(), Elect::Min).unwrap();
    let mut outcome = simulate_election(algorithm, &ids);
    outcome.order = Some(order);
    let create_sample = |election_ns| {
        let timing = Measurement { election_ns, uncertainty_ns: 0, leader_ns: 0, start_skew_ns: 0 };
        outcome.timing.measured = Some(timing);
        Sample::from_outcome(&outcome).unwrap()
    };
    let samples = (1..=20).map(|micros| micros * 1000).map(create_sample).collect();
    Series::new(&outcome, samples)
}

fn build_plots(algorithms: &[&str], sizes: &[usize], orders: &[Order]) -> Vec<Plot> {
    let mut rows = Vec::new();
    for &node_count in sizes {
        for &order in orders {
            rows.extend(
                algorithms.iter().map(|algorithm| build_series(algorithm, node_count, order)),
            );
        }
    }
    chart_data::build_plots(&rows, &MessageCurves::from_rows(&rows, Elect::Min))
}

#[test]
fn time_point_has_median_range_and_interval() {
    let time = &build_plots(&["lelann"], &[4], &[Order::Best])[0];
    let interval = Some([6000.0, 15_000.0]);
    let expected = DataPoint { x: 4, value: 10_500.0, range: [1000.0, 19_000.0], interval };
    assert_eq!(time.lines[0].points, [expected]);
}

#[test]
fn each_order_has_theory_curve_between_measured_sizes() {
    let orders = [Order::Ascending, Order::Descending];
    let messages = &build_plots(&["chang-roberts"], &[64, 8], &orders)[1];
    let [worst, best] = &messages.lines[..] else { panic!("one line for each order") };
    assert_eq!(
        [&worst.name, &best.name],
        ["Chang-Roberts, ascending", "Chang-Roberts, descending"]
    );
    assert_eq!(worst.points.iter().map(|point| point.value).collect::<Vec<_>>(), [44.0, 2144.0]);
    assert!(worst.theory.len() > 10 && best.theory.len() > 10);
    assert!(worst.theory.iter().all(|&(n, count)| count == (n * (n + 1) / 2 + n) as f64));
    assert!(best.theory.iter().all(|&(n, count)| count == (3 * n - 1) as f64));
}

#[test]
fn single_algorithm_has_best_and_worst_reference_curves() {
    let get_reference_curves = |algorithms| {
        build_plots(algorithms, &[8], &[Order::Random])[1].lines[0].reference_curves.clone()
    };
    let expected = [("best".into(), vec![(8, 23.0)]), ("worst".into(), vec![(8, 44.0)])];
    assert_eq!(get_reference_curves(&["chang-roberts"]), expected);
    assert!(get_reference_curves(&["lelann"]).is_empty(), "all its orders cost the same");
    assert!(get_reference_curves(&["chang-roberts", "franklin"]).is_empty());
}

#[test]
fn program_has_builtin_algorithms_as_reference_curves() {
    let row = Series { algorithm: "program", ..build_series("lelann", 8, Order::Ascending) };
    let rows = [row];
    let line =
        &chart_data::build_plots(&rows, &MessageCurves::from_rows(&rows, Elect::Min))[1].lines[0];
    assert!(line.theory.is_empty());
    let reference_curves: Vec<_> =
        line.reference_curves.iter().map(|(name, curve)| (&**name, curve[0].1)).collect();
    assert_eq!(
        reference_curves[..3],
        [
            ("LeLann", 64.0),
            ("Chang-Roberts", 44.0),
            ("Franklin, Peterson, Concurrent Franklin", 32.0)
        ]
    );
}

#[test]
fn plots_are_split_by_order_above_line_limit() {
    let algorithms: Vec<_> = Kind::ALL.iter().map(|kind| kind.info().name).collect();
    let plots = build_plots(&algorithms, &[4, 8], &[Order::Best, Order::Worst]);
    let titles: Vec<_> = plots.iter().map(|plot| Chart::new(plot, true).format_title()).collect();
    assert_eq!(
        titles,
        [
            "Election time, best order",
            "Messages, best order",
            "Hops, best order",
            "Election time, worst order",
            "Messages, worst order",
            "Hops, worst order"
        ]
    );
    assert!(plots.iter().all(|plot| plot.lines.len() == algorithms.len()));
}

#[test]
fn edge_case_sizes_produce_finite_coordinates() {
    for sizes in [&[1][..], &[1, 2], &[8, 8], &[3, 2, 100]] {
        for plot in build_plots(&["lelann", "hirschberg-sinclair"], sizes, &[Order::Random]) {
            for logarithmic in [true, false] {
                let svg = Chart::new(&plot, logarithmic).render_svg("").to_string();
                assert!(!svg.contains("NaN") && !svg.contains("inf"), "{sizes:?}: {svg}");
            }
        }
    }
}

#[test]
fn line_colours_are_unique() {
    let colours: std::collections::HashSet<_> = (0..40).map(legend::select_colour).collect();
    assert_eq!(colours.len(), 40);
}

#[test]
fn row_reports_mix_of_pinned_and_unpinned_samples() {
    let outcome = simulate_election("lelann", &[1u64.into()]);
    let sample = Sample::from_outcome(&outcome).unwrap();
    let describe_row = |settings: [(bool, bool); 2]| {
        let samples = settings.map(|(pinned, busy)| Sample { pinned, busy, ..sample });
        let row = Series::new(&outcome, samples.into());
        let is_mixed = serde_json::to_value(&row).unwrap()["mixed_scheduling"] == true;
        (
            is_mixed,
            text::build_statistics_table(&[row]).to_string().contains("mixed: 1 of 2 pinned"),
        )
    };
    let (pinned, unpinned, one_machine_unpinned) = ((true, false), (false, true), (true, true));
    assert_eq!(describe_row([pinned, unpinned]), (true, true));
    assert_eq!(describe_row([pinned, one_machine_unpinned]), (true, true));
    assert_eq!(describe_row([pinned, pinned]), (false, false));
    assert_eq!(describe_row([unpinned, unpinned]), (false, false));
}
