//! What a program may rely on from one release to the next: saved distributions, and seeded draws.

use std::fmt::Debug;

use bda_core::distribution::*;
use bda_core::rand::{RngExt, SeedableRng};
use bda_core::{Result, SeededRng, Univariate};
use serde::{Serialize, de::DeserializeOwned};

use crate::assert_close;

#[track_caller]
fn round_trips<D: Serialize + DeserializeOwned + PartialEq + Debug>(made: Result<D>) -> D {
    let made = made.unwrap();
    assert_eq!(serde_json::from_str::<D>(&serde_json::to_string(&made).unwrap()).unwrap(), made);
    assert_eq!(postcard::from_bytes::<D>(&postcard::to_stdvec(&made).unwrap()).unwrap(), made);
    made
}

#[test]
fn every_distribution_round_trips_and_keeps_its_seeded_draw() {
    fn first(distribution: &dyn Univariate) -> f64 {
        distribution.draw(&mut rng())
    }
    fn rng() -> SeededRng {
        SeededRng::seed_from_u64(1)
    }
    let (centre, scale) = ([1.0, -2.0], [[2.0, 0.5], [0.5, 1.0]]);
    let normals = vec![Normal::default(), Normal::new(9.0, 2.0).unwrap()];
    let draws = [
        first(&round_trips(Beta::new(2.0, 0.5))),
        first(&round_trips(BetaBinomial::new(1000, 2.0, 3.0))),
        first(&round_trips(BetaNegativeBinomial::new(50, 4.0, 3.0))),
        first(&round_trips(Binomial::new(1000, 0.3))),
        first(&round_trips(Categorical::new([0.1, 0.2, 0.7]))),
        first(&round_trips(Exponential::new(2.0))),
        first(&round_trips(Finite::new([(0.5, 1.0), (2.5, 2.0), (7.0, 4.0)]))),
        first(&round_trips(Gamma::new(2.5, 2.0))),
        first(&round_trips(InverseGamma::new(2.5, 2.0))),
        first(&round_trips(LogNormal::new(1.0, 0.5))),
        first(&round_trips(Lomax::new(3.0, 2.0))),
        first(&round_trips(Mixture::new([0.3, 0.7], normals))),
        first(&round_trips(NegativeBinomial::from_mean(2.5, 300.0))),
        first(&round_trips(Normal::new(1.0, 2.0))),
        first(&round_trips(PointMass::new(3.0))),
        first(&round_trips(Poisson::new(300.0))),
        first(&round_trips(SquareRoot::new(Gamma::default()))),
        first(&round_trips(StudentT::new(4.0, 1.0, 2.0))),
        first(&round_trips(VonMises::new(1.0, 2.0))),
        rng().sample(round_trips(Dirichlet::new([1.0, 2.0, 3.0])))[0],
        rng().sample(round_trips(DirichletMultinomial::new(1000, [1.0, 2.0, 3.0])))[0],
        rng().sample(round_trips(Multinomial::new(1000, [0.1, 0.2, 0.7])))[0],
        rng().sample(round_trips(MultivariateNormal::new(centre, scale)))[1],
        rng().sample(round_trips(MultivariateT::new(4.0, centre, scale)))[1],
        rng().sample(round_trips(InverseWishart::new(4.0, scale)))[1],
    ];
    round_trips(Weibull::new(2.0, 3.0));
    round_trips(WrappedCauchy::new(1.0, 0.5));
    let pinned = [
        0.9836056341682308,
        841.0,
        213.0,
        283.0,
        1.0,
        0.5483969751324891,
        2.5,
        1.830785489602774,
        0.5462136365396747,
        4.145400087345324,
        0.8827513384972167,
        0.7155607127305931,
        399.0,
        2.6879972272443524,
        3.0,
        314.0,
        1.047279308620665,
        2.433898587796404,
        1.9374467600728202,
        0.1493379542260281,
        149.0,
        91.0,
        -1.032255671879445,
        0.9511835037273899,
        0.47031743874852433,
    ];
    draws.into_iter().zip(pinned).for_each(|(drawn, pinned)| assert_close(drawn, pinned, 1e-12));
}
