//! Temme's uniform expansion of the incomplete gamma function, for a large shape.

use std::f64::consts::TAU;

use crate::special::normal::erfc;
use crate::special::tail::Tail;

/// From this shape up, and for |η| up to `WIDEST`, the terms below give every digit.
pub(super) const LEAST_SHAPE: f64 = 100.0;
const WIDEST: f64 = 0.3;

/// The Taylor coefficients in η of the functions c₀ to c₆, lowest power first.
const SERIES: [&[f64]; 7] = [
    &[
        -0.3333333333333333,
        0.08333333333333333,
        -0.014814814814814815,
        0.0011574074074074073,
        0.0003527336860670194,
        -0.0001787551440329218,
        3.919263178522438e-05,
        -2.185448510679992e-06,
        -1.85406221071516e-06,
        8.296711340953087e-07,
        -1.7665952736826078e-07,
        6.707853543401498e-09,
        1.0261809784240309e-08,
        -4.382036018453353e-09,
    ],
    &[
        -0.001851851851851852,
        -0.003472222222222222,
        0.0026455026455026454,
        -0.0009902263374485596,
        0.00020576131687242798,
        -4.018775720164609e-07,
        -1.8098550334489977e-05,
        7.64916091608111e-06,
        -1.6120900894563446e-06,
        4.647127802807434e-09,
        1.378633446915721e-07,
        -5.752545603517705e-08,
    ],
    &[
        0.004133597883597883,
        -0.0026813271604938273,
        0.0007716049382716049,
        2.0093878600823047e-06,
        -0.0001073665322636516,
        5.2923448829120125e-05,
        -1.2760635188618728e-05,
        3.423578734096138e-08,
        1.3721957309062934e-06,
        -6.298992138380055e-07,
    ],
    &[
        0.0006494341563786008,
        0.00022947209362139917,
        -0.0004691894943952557,
        0.00026772063206283885,
        -7.561801671883977e-05,
        -2.396505113867297e-07,
        1.1082654115347302e-05,
        -5.6749528269915965e-06,
    ],
    &[
        -0.0008618882909167117,
        0.0007840392217200666,
        -0.0002990724803031902,
        -1.4638452578843418e-06,
        6.641498215465122e-05,
        -3.968365047179435e-05,
    ],
    &[
        -0.00033679855336635813,
        -6.972813758365857e-05,
        0.0002772753244959392,
        -0.00019932570516188847,
    ],
    &[0.0005313079364639922, -0.0005921664373536939],
];

/// The tail on the `far` side of x from the shape, given the deviance shape × η²/2 between them.
pub(super) fn far_tail(shape: f64, far: Tail, deviance: f64) -> Option<f64> {
    let (reciprocal, root) = (1.0 / shape, deviance.sqrt());
    let eta = -far.sign() * root * (2.0 * reciprocal).sqrt();
    (eta.abs() <= WIDEST).then(|| {
        let in_eta = |series: &[f64]| series.iter().rev().fold(0.0, |sum, term| sum * eta + term);
        let sum = SERIES.iter().rev().fold(0.0, |sum, series| sum * reciprocal + in_eta(series));
        (0.5 * erfc(root) - far.sign() * (-deviance).exp() * (reciprocal / TAU).sqrt() * sum)
            .max(0.0)
    })
}
