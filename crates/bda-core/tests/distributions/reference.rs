//! Tables computed to 55 digits by `make_reference.py`.

use bda_core::distribution::*;

fn build(family: &str, p: &[f64]) -> bda_core::Result<Box<dyn Univariate>> {
    Ok(match family {
        "normal" => Box::new(Normal::new(p[0], p[1])?),
        "student_t" => Box::new(StudentT::new(p[0], p[1], p[2])?),
        "beta" => Box::new(Beta::new(p[0], p[1])?),
        "gamma" => Box::new(Gamma::new(p[0], p[1])?),
        "binomial" => Box::new(Binomial::new(p[0] as u64, p[1])?),
        "poisson" => Box::new(Poisson::new(p[0])?),
        "negative_binomial" => Box::new(NegativeBinomial::new(p[0], p[1])?),
        "beta_binomial" => Box::new(BetaBinomial::new(p[0] as u64, p[1], p[2])?),
        other => panic!("no family {other}"),
    })
}

fn relative_error(row: &str) -> f64 {
    let cells: Vec<&str> = row.split(',').collect();
    let parameters: Vec<f64> = cells[1..4].iter().filter_map(|cell| cell.parse().ok()).collect();
    let distribution = build(cells[0], &parameters).unwrap();
    let (x, expected): (f64, f64) = (cells[5].parse().unwrap(), cells[6].parse().unwrap());
    let got = match cells[4] {
        "ln_pdf" => distribution.ln_pdf(x),
        "cdf" => distribution.cdf(x),
        "sf" => distribution.sf(x),
        _ => distribution.quantile(x),
    };
    if got == expected { 0.0 } else { ((got - expected) / expected).abs().min(f64::INFINITY) }
}

fn check(table: &str) {
    let mut errors: Vec<(f64, &str)> =
        table.lines().skip(1).map(|row| (relative_error(row), row)).collect();
    errors.sort_by(|a, b| b.0.total_cmp(&a.0));
    let loose = errors.iter().filter(|(error, _)| *error > 1e-12).count();
    println!("{} rows, {loose} beyond 1e-12, of which the worst are:", errors.len());
    errors[..loose.clamp(1, 12)].iter().for_each(|(error, row)| println!("  {error:.1e} {row}"));
    assert!(errors[0].0 <= 1e-10);
    assert!(loose * 100 <= errors.len() * 3);
}

/// `BDA_REFERENCE` may name a further table, made with any seed.
#[test]
fn every_row_has_ten_digits_and_nearly_all_have_twelve() {
    check(include_str!("reference_1.csv"));
    check(include_str!("reference_2.csv"));
    if let Some(path) = std::env::var_os("BDA_REFERENCE") {
        check(&std::fs::read_to_string(path).unwrap());
    }
}
