//! Thompson sampling: each visitor is shown the page that is best in one draw from the posteriors.

use bda_conjugate::bda_core::SeededRng;
use bda_conjugate::bda_core::rand::{RngExt, SeedableRng};
use bda_conjugate::comparison::standings;
use bda_conjugate::prelude::*;

fn main() -> bda_conjugate::Result<()> {
    let true_rates = [0.03, 0.05, 0.08];
    let mut rng = SeededRng::seed_from_u64(1);
    let mut pages = [BernoulliPrior::new(1.0, 1.0)?; 3];
    let mut visitors = [0; 3];

    for _ in 0..5000 {
        let (mut chosen, mut best_draw) = (0, 0.0);
        for (page, posterior) in pages.iter().enumerate() {
            let draw = rng.sample(posterior.p()?);
            if draw > best_draw {
                (chosen, best_draw) = (page, draw);
            }
        }
        let bought = rng.random_bool(true_rates[chosen]);
        pages[chosen] = pages[chosen].observe_outcomes(&[bought])?;
        visitors[chosen] += 1;
    }

    let rates: Vec<_> = pages.iter().map(BernoulliPrior::p).collect::<Result<_, _>>()?;
    for ((page, visitors), standing) in pages.iter().zip(visitors).zip(standings(&rates)?) {
        println!("{page}: {visitors} visitors, P(best) = {:.3}", standing.probability_best);
    }
    assert!(visitors[2] > 3500, "most visitors go to the best page");
    Ok(())
}

#[test]
fn runs() -> bda_conjugate::Result<()> {
    main()
}
