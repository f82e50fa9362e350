//! Orders sites for the shortest circuit: the travelling salesman problem.

/// Maximum sites for the exact algorithm.
const MAX_EXACT_SITES: usize = 12;
/// The number of initial circuits for the local search on larger inputs.
const INITIAL_CIRCUIT_COUNT: usize = 6;

/// `costs[a][b]` is the time from site `a` to site `b`. The order begins with site 0.
pub fn find_shortest_circuit(costs: &[Vec<u64>]) -> Vec<usize> {
    let n = costs.len();
    if n <= MAX_EXACT_SITES {
        return solve_held_karp(costs);
    }
    // The moves reverse segments of a circuit, so they use the sum of both directions.
    let symmetric_costs: Vec<Vec<_>> =
        (0..n).map(|a| (0..n).map(|b| costs[a][b] + costs[b][a]).collect()).collect();
    let initial_circuits = (1..INITIAL_CIRCUIT_COUNT).map(|index| {
        build_nearest_neighbour_circuit(&symmetric_costs, index * n / INITIAL_CIRCUIT_COUNT)
    });
    let given: Vec<_> = (0..n).collect();
    let improved = initial_circuits.chain([given.clone()]).flat_map(|mut circuit| {
        while reverse_segments(&mut circuit, &symmetric_costs)
            | move_segments(&mut circuit, &symmetric_costs)
        {}
        [circuit.iter().rev().copied().collect(), circuit]
    });
    let mut best = improved
        .chain([given])
        .min_by_key(|circuit| compute_length(circuit, costs))
        .unwrap_or_default();
    let first = best.iter().position(|&site| site == 0).unwrap_or(0);
    best.rotate_left(first);
    best
}

fn compute_length(circuit: &[usize], costs: &[Vec<u64>]) -> u64 {
    circuit.iter().zip(circuit.iter().cycle().skip(1)).map(|(&a, &b)| costs[a][b]).sum()
}

/// The Held-Karp algorithm. `remaining_cost[visited][site]` is the minimum cost to start at `site`,
/// visit all sites outside the bit set `visited`, and return to site 0.
fn solve_held_karp(costs: &[Vec<u64>]) -> Vec<usize> {
    let n = costs.len();
    let mut remaining_cost = vec![vec![0; n]; 1 << n];
    let best_step = |remaining_cost: &[Vec<u64>], visited: usize, site: usize| {
        let unvisited = (0..n).filter(|next| visited & 1 << next == 0);
        unvisited
            .map(|next| (costs[site][next] + remaining_cost[visited | 1 << next][next], next))
            .min()
    };
    for visited in (0..1 << n).rev() {
        for site in 0..n {
            remaining_cost[visited][site] =
                best_step(&remaining_cost, visited, site).map_or(costs[site][0], |(cost, _)| cost);
        }
    }
    let (mut circuit, mut visited) = (vec![0], 1);
    while let Some((_, next)) = best_step(&remaining_cost, visited, circuit[circuit.len() - 1]) {
        circuit.push(next);
        visited |= 1 << next;
    }
    circuit
}

fn build_nearest_neighbour_circuit(costs: &[Vec<u64>], first: usize) -> Vec<usize> {
    let mut circuit: Vec<_> = (0..costs.len()).collect();
    circuit.swap(0, first);
    for index in 1..circuit.len() {
        let nearest = (index..circuit.len()).min_by_key(|&i| costs[circuit[index - 1]][circuit[i]]);
        circuit.swap(index, nearest.unwrap_or(index));
    }
    circuit
}

/// 2-opt: reverses each segment whose reversal shortens `circuit`. Returns whether it changed.
fn reverse_segments(circuit: &mut [usize], costs: &[Vec<u64>]) -> bool {
    let (n, mut improved) = (circuit.len(), false);
    for i in 1..n {
        for j in i + 1..n {
            let (before, first, last, after) =
                (circuit[i - 1], circuit[i], circuit[j], circuit[(j + 1) % n]);
            if costs[before][last] + costs[first][after] < costs[before][first] + costs[last][after]
            {
                circuit[i..=j].reverse();
                improved = true;
            }
        }
    }
    improved
}

/// Or-opt: relocates segments of up to three sites to shorten `circuit`. Returns whether it
/// changed.
fn move_segments(circuit: &mut [usize], costs: &[Vec<u64>]) -> bool {
    let (n, mut improved) = (circuit.len(), false);
    for count in (1..=3).flat_map(|count| std::iter::repeat_n(count, n)) {
        // Rotate `circuit`, so that the segment to move is always at index 0.
        circuit.rotate_left(1);
        let (before, first, last, after) =
            (circuit[n - 1], circuit[0], circuit[count - 1], circuit[count]);
        let is_better = |&i: &usize| {
            let (left, right) = (circuit[i], circuit[i + 1]);
            costs[before][after] + costs[left][first] + costs[last][right]
                < costs[before][first] + costs[last][after] + costs[left][right]
        };
        if let Some(i) = (count..n - 1).find(is_better) {
            circuit[..=i].rotate_left(count);
            improved = true;
        }
    }
    improved
}

#[cfg(test)]
mod tests {
    use ringleader_core::{algorithm::ring_orders, random::SeededRng};

    use super::*;

    #[test]
    fn circuit_is_optimal_for_small_tables() {
        let mut random = SeededRng::new(1);
        for n in 1..=7 {
            let costs: Vec<Vec<_>> =
                (0..n).map(|_| (0..n).map(|_| random.sample_below(100)).collect()).collect();
            let circuits = ring_orders::all_orders(n).into_iter();
            let circuits = circuits
                .map(|circuit| circuit.into_iter().map(|site| site as usize).collect::<Vec<_>>());
            let shortest = circuits.map(|circuit| compute_length(&circuit, &costs)).min();
            assert_eq!(Some(compute_length(&find_shortest_circuit(&costs), &costs)), shortest);
        }
    }

    #[test]
    fn circuit_of_200_point_grid_is_within_5_percent_of_optimum() {
        let mut points: Vec<_> = (0..200).map(|i| (f64::from(i % 20), f64::from(i / 20))).collect();
        SeededRng::new(1).shuffle(&mut points);
        let distance = |a: &(f64, f64), b: &(f64, f64)| (1e3 * (a.0 - b.0).hypot(a.1 - b.1)) as u64;
        let costs: Vec<Vec<_>> =
            points.iter().map(|a| points.iter().map(|b| distance(a, b)).collect()).collect();
        let mut circuit = find_shortest_circuit(&costs);
        assert!(
            compute_length(&circuit, &costs) <= 210_000,
            "{}",
            compute_length(&circuit, &costs)
        );
        circuit.sort_unstable();
        assert!(circuit.into_iter().eq(0..200));
    }
}
