use bda_conjugate::prelude::*;
use bda_core::SeededRng;
use bda_core::distribution::{MultivariateNormal, NegativeBinomial, Normal, Poisson};
use bda_core::family::Regression;
use bda_core::log_space::ln_sum_exp;
use rand::{RngExt, SeedableRng};

use super::{ChangePoints, Filter, Segmentation};
use crate::Sequences;

const NAN: f64 = f64::NAN;

fn rows_of(found: &Segmentation) -> Vec<usize> {
    found.changes().iter().map(|change| change.row).collect()
}

/// Normal rows of sd 1, in stretches of a length and a mean.
fn levels(stretches: &[(usize, f64)]) -> Vec<f64> {
    let mut rng = SeededRng::seed_from_u64(3);
    let means = stretches.iter().flat_map(|&(len, mean)| std::iter::repeat_n(mean, len));
    means.map(|mean| mean + rng.sample(Normal::default())).collect()
}

/// Every segmentation, as its changes and its joint log-probability with the rows.
fn enumerate(prior: &impl Conjugate, length: f64, rows: Rows) -> Vec<(Vec<usize>, f64)> {
    let joint = |bits: usize| {
        let changes: Vec<usize> =
            (1..rows.len()).filter(|row| bits >> (row - 1) & 1 == 1).collect();
        let ends = [&[0], &changes[..], &[rows.len()]].concat();
        let data: f64 = ends
            .windows(2)
            .map(|ends| prior.ln_evidence(rows.slice(ends[0]..ends[1])).unwrap())
            .sum();
        let stays = (rows.len() - 1 - changes.len()) as f64;
        let path = stays * (1.0 - 1.0 / length).ln() - changes.len() as f64 * length.ln();
        (changes, data + path)
    };
    (0..1 << (rows.len() - 1)).map(joint).collect()
}

fn assert_matches_enumeration(prior: impl Conjugate, length: f64, rows: Rows) {
    (1..=5)
        .for_each(|least| assert_matches_enumeration_of_long(prior.clone(), length, least, rows));
}

fn assert_matches_enumeration_of_long(
    prior: impl Conjugate,
    length: f64,
    least: usize,
    rows: Rows,
) {
    let mut all = enumerate(&prior, length, rows);
    let ends = |changes: &[usize]| [&[0], changes, &[rows.len()]].concat();
    all.retain(|each| {
        each.0.is_empty() || ends(&each.0).windows(2).all(|ends| ends[1] - ends[0] >= least)
    });
    let chance = |changes: i32| {
        length.powi(-changes) * (1.0 - 1.0 / length).powi(rows.len() as i32 - 1 - changes)
    };
    let ln_allowed = all.iter().map(|each| chance(each.0.len() as i32)).sum::<f64>().ln();
    let evidence = ln_sum_exp(&all.iter().map(|each| each.1).collect::<Vec<_>>());
    let probability = |test: &dyn Fn(&[usize]) -> bool| -> f64 {
        all.iter().filter(|each| test(&each.0)).map(|each| (each.1 - evidence).exp()).sum()
    };
    let model = ChangePoints::new(prior, length).unwrap().with_min_length(least).unwrap();
    let found = model.segment(&Sequences::new(rows)).unwrap();
    assert!(found.is_exact() && (found.ln_evidence() + ln_allowed - evidence).abs() < 1e-10);
    for (row, found) in found.change_probabilities().iter().enumerate() {
        assert!(
            (found - probability(&|changes| changes.contains(&row))).abs() < 1e-11,
            "row {row}"
        );
    }
    let best = all.iter().map(|each| each.1).fold(f64::NEG_INFINITY, f64::max);
    assert!(all.iter().any(|each| each.0 == rows_of(&found) && each.1 > best - 1e-10));
    for (index, place) in found.places().iter().enumerate() {
        let best = rows_of(&found);
        let is_moved = |to: &[usize]| {
            to.len() == best.len() && (0..to.len()).all(|k| k == index || to[k] == best[k])
        };
        let expected = probability(&|changes| changes == best) / probability(&is_moved);
        assert!((place.pdf(best[index] as f64) - expected).abs() < 1e-10);
    }
    if least > 1 {
        return;
    }

    let mut filter = model.filter();
    let total: f64 =
        (0..rows.len()).map(|row| filter.update(&rows.row(row).collect::<Vec<_>>()).unwrap()).sum();
    assert!((total - evidence).abs() < 1e-10);
    for run in filter.runs() {
        let expected =
            probability(&|changes| changes.last().unwrap_or(&0) + run.length == rows.len());
        assert!((run.probability - expected).abs() < 1e-11);
    }
}

#[test]
fn every_figure_matches_enumeration() {
    let counts = [1.0, 0.0, 2.0, NAN, 19.0, 14.0, 22.0, 3.0];
    let (low, high) = (PoissonPrior::new(1.0, 0.5).unwrap(), PoissonPrior::new(9.0, 0.5).unwrap());
    assert_matches_enumeration(low, 5.0, Rows::from(&counts));
    assert_matches_enumeration(low, 1.2, Rows::from(&counts));
    assert_matches_enumeration(low, 5.0, Rows::from(&counts[..1]));
    assert_matches_enumeration(
        MixturePrior::new([(0.3, low), (0.7, high)]).unwrap(),
        5.0,
        Rows::from(&counts),
    );
    let with_exposures = [counts, [1.0, 2.0, 0.5, 1.0, 1.0, 1.0, 2.0, 1.0]].concat();
    let overdispersed = OverdispersedPrior::new(2.0, 1.5).unwrap().with_r(2.5).unwrap();
    assert_matches_enumeration(overdispersed, 5.0, Rows::from_columns(&with_exposures, 2));
    let values = [NAN, 0.1, -0.2, 0.3, 5.0, 5.2, 4.9, NAN];
    assert_matches_enumeration(
        NormalPrior::new(2.0, 0.1, 2.0, 0.5).unwrap(),
        4.0,
        Rows::from(&values),
    );
    let y_then_x = [1.0, 2.1, 2.9, 4.0, -5.0, -6.1, -7.0, 1.0, 2.0, 3.0, NAN, 5.0, 6.0, 7.0];
    let rows = Rows::from_columns(&y_then_x, 2);
    let prior =
        RegressionPrior::weak_for(&bda_core::family::Regression::standard(1), rows).unwrap();
    assert_matches_enumeration(prior, 4.0, rows);
}

#[test]
fn a_change_in_a_gap_is_reported_at_the_next_observed_row() {
    let counts = [1.0, 0.0, 2.0, NAN, NAN, NAN, 30.0, 25.0];
    let model =
        ChangePoints::new(PoissonPrior::weak_for(&Poisson::default(), &counts).unwrap(), 20.0)
            .unwrap();
    let found = model.segment(&Sequences::new(&counts)).unwrap();
    assert_eq!(found.segments().collect::<Vec<_>>(), [0..6, 6..8]);
    assert_eq!(model.segment(&Sequences::new(&counts[..0])).unwrap().segments().count(), 0);
}

#[test]
fn merging_candidates_changes_little() {
    let values = levels(&[(500, 0.0), (300, 1.5), (3, 9.0), (400, 1.5), (600, 1.0)]);
    let model =
        ChangePoints::new(NormalPrior::weak_for(&Normal::default(), &values).unwrap(), 100.0)
            .unwrap();
    let (exact, bounded) = (
        model.segment(&Sequences::new(&values)).unwrap(),
        model.with_capacity(128).unwrap().segment(&Sequences::new(&values)).unwrap(),
    );
    assert!(exact.is_exact() && !bounded.is_exact());
    assert_eq!(rows_of(&exact).len(), 4);
    assert_eq!(rows_of(&bounded), rows_of(&exact));
    assert!((bounded.ln_evidence() - exact.ln_evidence()).abs() < 0.01);
    let pairs = exact.change_probabilities().iter().zip(bounded.change_probabilities());
    assert!(pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max) < 0.005);
}

/// The evidence by the plain recursion over the start of the last segment, which drops nothing.
#[test]
fn dropping_negligible_candidates_is_exact() {
    let values = levels(&[(150, 0.0), (2, 30.0), (150, 0.0), (200, 4.0), (100, 0.5), (98, 0.0)]);
    // The second prior is firm and wrong, so that old candidates stay in the running.
    let (weak, firm) =
        (NormalPrior::new(0.0, 0.01, 1.0, 1.0), NormalPrior::new(20.0, 50.0, 50.0, 0.5));
    for (prior, most) in [(weak.unwrap(), 300), (firm.unwrap(), 700)] {
        let mut evidence = vec![0.0];
        for end in 1..=values.len() {
            let joint = |start: usize| {
                let path =
                    (end - start - 1) as f64 * 0.99f64.ln() + f64::from(start > 0) * 0.01f64.ln();
                evidence[start] + path + prior.ln_evidence(&values[start..end]).unwrap()
            };
            evidence.push(ln_sum_exp(&(0..end).map(joint).collect::<Vec<_>>()));
        }
        let mut filter =
            ChangePoints::new(prior, 100.0).unwrap().with_capacity(1000).unwrap().filter();
        for (value, expected) in values.iter().zip(&evidence[1..]) {
            filter.update(&[*value]).unwrap();
            assert!((filter.ln_evidence() - expected).abs() < 1e-9);
        }
        assert!(filter.is_exact() && filter.runs().count() <= most);
    }
}

#[test]
fn a_slight_change_survives_until_it_shows() {
    let values = levels(&[(6000, 0.0), (6000, 0.15)]);
    let model = ChangePoints::new(NormalMeanPrior::new(0.0, 5.0, 1.0).unwrap(), 1e4).unwrap();
    let model = model.with_capacity(48).unwrap();
    let [change] = rows_of(&model.segment(&Sequences::new(&values)).unwrap())[..] else {
        panic!("there is one change")
    };
    assert!(change.abs_diff(6000) < 400, "{change}");
    let mut filter = model.filter();
    assert!(
        values.iter().all(|&value| filter.update(&[value]).is_ok() && filter.runs().count() <= 48)
    );
    assert!((filter.runs().map(|run| run.probability).sum::<f64>() - 1.0).abs() < 1e-12);
}

#[test]
fn a_segment_that_underflows_can_come_back() {
    // Under so poor a prior a new segment costs thousands in the log, and pays that back slowly.
    let counts = [vec![3000.0; 150], vec![3600.0; 250]].concat();
    let model = ChangePoints::new(PoissonPrior::new(1.0, 1.0).unwrap(), 100.0).unwrap();
    assert_eq!(rows_of(&model.segment(&Sequences::new(&counts)).unwrap()), [150]);
}

#[test]
fn bad_input_is_refused_with_its_place() {
    assert!(ChangePoints::new(NormalPrior::reference(), 100.0).is_err());
    let prior = NormalPrior::new(0.0, 1.0, 1.0, 1.0).unwrap();
    assert!(
        [1.0, NAN, f64::INFINITY].iter().all(|&length| ChangePoints::new(prior, length).is_err())
    );
    let model = ChangePoints::new(prior, 100.0).unwrap();
    assert!(
        model
            .segment(&Sequences::new(&[0.0, 1.0, 1e200]))
            .unwrap_err()
            .to_string()
            .starts_with("row 2")
    );
    let mut filter = model.filter();
    filter.update(&[1.0]).unwrap();
    assert!(filter.update(&[f64::INFINITY]).unwrap_err().to_string().starts_with("row 1"));
    assert!(filter.update(&[1.0, 2.0]).is_err() && filter.update(&[2.0]).is_ok());
}

fn by_default<P: DefaultPrior>(family: &P::Family, rows: Rows) -> Segmentation {
    let model = ChangePoints::new(P::for_series(family, rows).unwrap(), 100.0).unwrap();
    model.segment_without_outliers(&Sequences::new(rows)).unwrap()
}

/// The changes in `values` under the default priors of a normal, of a regression on an irrelevant
/// column, and of a bivariate normal with that column.
fn default_changes(values: &[f64]) -> [Vec<usize>; 3] {
    fn changes<P: DefaultPrior>(family: &P::Family, rows: Rows) -> Vec<usize> {
        rows_of(&by_default::<P>(family, rows))
    }
    let irrelevant = SeededRng::seed_from_u64(4).sample_iter(Normal::default()).take(values.len());
    let both: Vec<f64> = values.iter().copied().chain(irrelevant).collect();
    let pairs = Rows::from_columns(&both, 2);
    [
        changes::<NormalPrior>(&Normal::default(), values.into()),
        changes::<RegressionPrior>(&Regression::standard(1), pairs),
        changes::<MultivariateNormalPrior>(&MultivariateNormal::standard(2).unwrap(), pairs),
    ]
}

#[test]
fn rounding_is_not_change() {
    for (sd, unit) in [(0.25, 1e-9), (0.4, 1.0), (0.4, 0.1), (1.0, 1e12)] {
        let round = |noise: f64| (5.0 + sd * noise).round() * unit;
        let values: Vec<f64> = levels(&[(500, 0.0)]).into_iter().map(round).collect();
        assert_eq!(default_changes(&values), [[0; 0]; 3], "sd {sd} in units of {unit}");
    }
}

#[test]
fn a_huge_step_does_not_hide_a_small_one() {
    for unit in [1e-9, 1.0, 1e12] {
        let values = levels(&[(100, 0.0), (100, 3.0), (100, 1e6)]);
        let values: Vec<f64> = values.into_iter().map(|value| value * unit).collect();
        assert_eq!(default_changes(&values), [[100, 200]; 3], "in units of {unit}");
    }
}

#[test]
fn long_waits_do_not_swamp_short_ones() {
    let waits = [[1.0; 100], [1e4; 100]].concat();
    let prior = ExponentialPrior::for_series(&Default::default(), (&waits).into()).unwrap();
    let rate = prior.observe(&waits[..100]).unwrap().mean().unwrap().rate();
    assert!((rate - 1.0).abs() < 0.01, "{rate}");
}

#[test]
fn a_least_length_holds_when_candidates_merge() {
    let values = levels(&[(500, 0.0), (12, 6.0), (300, 0.0), (400, 2.0)]);
    let model = ChangePoints::new(NormalPrior::new(0.0, 0.01, 1.0, 1.0).unwrap(), 100.0).unwrap();
    let model = model.with_min_length(150).unwrap();
    let [exact, bounded] = [2000, 64].map(|capacity| {
        model.clone().with_capacity(capacity).unwrap().segment(&Sequences::new(&values)).unwrap()
    });
    assert!(exact.segments().all(|segment| segment.len() >= 150) && !bounded.is_exact());
    assert!(bounded.segments().all(|segment| segment.len() >= 150));
    assert!((bounded.ln_evidence() - exact.ln_evidence()).abs() < 0.1);
}

#[test]
fn wild_values_are_outliers_and_do_not_set_the_prior() {
    let wild = [0, 40, 47, 130, 131, 299];
    for size in [12.0, 1e4, 1e12] {
        let mut values = levels(&[(200, 0.0), (100, 8.0)]);
        wild.iter().for_each(|&row| values[row] -= size);
        assert_eq!(default_changes(&values), [[200]; 3], "{size}");
        assert_eq!(
            by_default::<NormalPrior>(&Normal::default(), (&values).into()).outliers(),
            wild
        );

        let mut counts: Vec<f64> =
            (0..300).map(|row| f64::from(row % 3 + 9 * (row / 200))).collect();
        wild.iter().for_each(|&row| counts[row] += 4.0 * size);
        let found = by_default::<PoissonPrior>(&Poisson::default(), (&counts).into());
        assert_eq!((rows_of(&found), found.outliers()), (vec![200], &wild[..]), "{size}");
    }
}

#[test]
fn a_volatile_stretch_and_a_brief_shift_keep_their_rows() {
    let mut values = levels(&[(400, 0.0), (3, 20.0), (100, 0.0)]);
    values[200..260].iter_mut().for_each(|value| *value *= 20.0);
    let found = by_default::<NormalPrior>(&Normal::default(), (&values).into());
    assert_eq!((rows_of(&found), found.outliers()), (vec![200, 260, 400, 403], &[][..]));
}

#[test]
fn a_shift_of_two_sds_in_many_columns_is_found_and_none_is_made_up() {
    for (width, shift, expected) in
        [(10, 2.0, &[50, 100, 150][..]), (20, 2.0, &[50, 100, 150]), (10, 0.0, &[])]
    {
        let values = levels(&[(50, 0.0), (50, shift)].repeat(2 * width));
        let family = MultivariateNormal::standard(width).unwrap();
        let found =
            by_default::<MultivariateNormalPrior>(&family, Rows::from_columns(&values, width));
        assert_eq!(rows_of(&found), expected, "{width} columns");
    }
}

#[test]
fn overdispersed_counts_change_only_where_their_mean_does() {
    let mut rng = SeededRng::seed_from_u64(5);
    let count = |row| {
        rng.sample(NegativeBinomial::from_mean(1.0, if row < 600 { 6.0 } else { 40.0 }).unwrap())
    };
    let values: Vec<f64> = (0..900).map(count).chain([1.0; 900]).collect();
    let found =
        by_default::<OverdispersedPrior>(&Default::default(), Rows::from_columns(&values, 2));
    assert!(
        matches!(rows_of(&found)[..], [590..610]) && found.outliers().is_empty(),
        "{:?}",
        rows_of(&found)
    );
}

#[test]
fn a_saved_filter_resumes() {
    let mut values = levels(&[(200, 0.0), (100, 3.0)]);
    values[195] = NAN;
    let model = ChangePoints::new(NormalPrior::new(0.0, 0.01, 1.0, 1.0).unwrap(), 100.0).unwrap();
    assert_eq!(
        postcard::from_bytes::<ChangePoints<_>>(&postcard::to_stdvec(&model).unwrap()).unwrap(),
        model
    );
    let mut filter = model.filter();
    values[..200].iter().for_each(|&value| drop(filter.update(&[value])));
    let text = serde_json::to_string(&filter).unwrap();
    let mut resumed: [Filter<NormalPrior>; 2] = [
        serde_json::from_str(&text).unwrap(),
        postcard::from_bytes(&postcard::to_stdvec(&filter).unwrap()).unwrap(),
    ];
    for &value in &values[200..] {
        let expected = filter.update(&[value]).unwrap();
        assert!(
            resumed
                .iter_mut()
                .all(|each| (each.update(&[value]).unwrap() - expected).abs() < 1e-12)
        );
    }
    assert!(
        serde_json::from_str::<Filter<NormalPrior>>(&text.replace("\"rows\":200", "\"rows\":5"))
            .is_err()
    );
}

#[test]
fn a_hole_has_the_evidence_of_missing_rows() {
    let (mut rows, model) = (
        levels(&[(60, 0.0), (40, 1.0)]),
        ChangePoints::new(NormalPrior::new(0.0, 0.1, 2.0, 1.0).unwrap(), 30.0).unwrap(),
    );
    let times: Vec<_> = (0..100).filter(|row| !(40..65).contains(row)).collect();
    let kept: Vec<_> = times.iter().map(|&row| rows[row]).collect();
    rows[40..65].fill(NAN);
    let holed = Sequences::new(&kept)
        .with_times(&Vec::from_iter(times.iter().map(|&row| row as f64)))
        .unwrap();
    let [holed, filled] = [holed, Sequences::new(&rows)].map(|data| model.segment(&data).unwrap());
    assert!((holed.ln_evidence() - filled.ln_evidence()).abs() < 1e-10);
    assert!((holed.change_probabilities()[50] - filled.change_probabilities()[75]).abs() < 1e-12);
    assert_eq!(rows_of(&holed), [40]);
}
