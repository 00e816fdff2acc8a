//! Adaptive Gauss–Kronrod quadrature.

/// The most times that one integral halves a panel.
const MAX_SPLITS: usize = 500;

/// The 21-point Kronrod rule on [−1, 1], from the centre out: the node, its weight, and its weight
/// in the embedded 10-point Gauss rule.
const RULE: [(f64, f64, f64); 11] = [
    (0.0, 0.149_445_554_002_916_9, 0.0),
    (0.148_874_338_981_631_22, 0.147_739_104_901_338_49, 0.295_524_224_714_752_87),
    (0.294_392_862_701_460_2, 0.142_775_938_577_060_09, 0.0),
    (0.433_395_394_129_247_2, 0.134_709_217_311_473_34, 0.269_266_719_309_996_35),
    (0.562_757_134_668_604_7, 0.123_491_976_262_065_84, 0.0),
    (0.679_409_568_299_024_4, 0.109_387_158_802_297_64, 0.219_086_362_515_982_04),
    (0.780_817_726_586_416_9, 0.093_125_454_583_697_6, 0.0),
    (0.865_063_366_688_984_5, 0.075_039_674_810_919_96, 0.149_451_349_150_580_6),
    (0.930_157_491_355_708_2, 0.054_755_896_574_351_995, 0.0),
    (0.973_906_528_517_171_7, 0.032_558_162_307_964_725, 0.066_671_344_308_688_14),
    (0.995_657_163_025_808_1, 0.011_694_638_867_371_874, 0.0),
];

/// The result of [`integrate`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Integral {
    /// The integral.
    pub value: f64,
    /// An estimate of its absolute error, which for a smooth integrand is far too large.
    pub error: f64,
}

/// The 21 nodes of the Kronrod rule on a finite interval, in order, each with its weight.
pub fn kronrod_rule(lower: f64, upper: f64) -> [(f64, f64); 21] {
    let (centre, radius) = (0.5 * lower + 0.5 * upper, 0.5 * upper - 0.5 * lower);
    std::array::from_fn(|index| {
        let (node, weight, _) = RULE[index.abs_diff(10)];
        (centre + radius * if index < 10 { -node } else { node }, radius * weight)
    })
}

/// The integral of `f` from the first of `breaks` to the last, to a relative `tolerance`.
///
/// The breaks must be in order, and the outer two may be infinite. Put one at each kink and around
/// each narrow peak: a rule cannot refine what none of its nodes has seen. The work is bounded, so
/// [`Integral::error`] may exceed what was asked for.
pub fn integrate(mut f: impl FnMut(f64) -> f64, breaks: &[f64], tolerance: f64) -> Integral {
    if breaks == [f64::NEG_INFINITY, f64::INFINITY] {
        return adapt(&mut f, &[breaks[0], 0.0, breaks[1]], tolerance);
    }
    adapt(&mut f, breaks, tolerance)
}

fn adapt(f: &mut dyn FnMut(f64) -> f64, breaks: &[f64], tolerance: f64) -> Integral {
    let finite = || breaks.iter().copied().filter(|x| x.is_finite());
    let span = finite().next_back().zip(finite().next()).map_or(0.0, |(last, first)| last - first);
    let scale = |edge: f64| if span > 0.0 { span } else { edge.abs().max(1.0) };
    let whole = |pair: &[f64]| match (pair[0], pair[1]) {
        (f64::NEG_INFINITY, edge) => Panel::new(f, 0.0, 1.0, Some((edge, -scale(edge)))),
        (edge, f64::INFINITY) => Panel::new(f, 0.0, 1.0, Some((edge, scale(edge)))),
        (lower, upper) => Panel::new(f, lower, upper, None),
    };
    let mut panels: Vec<Panel> =
        breaks.windows(2).filter(|pair| pair[0] < pair[1]).map(whole).collect();
    let sum = |panels: &[Panel], part: fn(&Integral) -> f64| {
        panels.iter().fold(0.0, |sum, panel| sum + part(&panel.integral))
    };
    for _ in 0..MAX_SPLITS {
        let allowed = tolerance * sum(&panels, |part| part.value.abs()) + f64::MIN_POSITIVE;
        let is_rough = sum(&panels, |part| part.error) > allowed;
        let worst = panels.iter_mut().max_by(|a, b| a.integral.error.total_cmp(&b.integral.error));
        let Some(worst) = worst.filter(|worst| is_rough && worst.can_split()) else { break };
        let Panel { lower, upper, tail, .. } = *worst;
        *worst = Panel::new(f, lower, lower.midpoint(upper), tail);
        panels.push(Panel::new(f, lower.midpoint(upper), upper, tail));
    }
    Integral { value: sum(&panels, |part| part.value), error: sum(&panels, |part| part.error) }
}

#[derive(Clone, Copy)]
struct Panel {
    lower: f64,
    upper: f64,
    /// The edge and signed scale of an infinite stretch, on which x = edge + scale (1 − t) / t.
    tail: Option<(f64, f64)>,
    integral: Integral,
}

impl Panel {
    fn new(
        f: &mut dyn FnMut(f64) -> f64,
        lower: f64,
        upper: f64,
        tail: Option<(f64, f64)>,
    ) -> Self {
        let (mut value, mut gauss) = (0.0, 0.0);
        for (index, (t, weight)) in kronrod_rule(lower, upper).into_iter().enumerate() {
            let height = match tail {
                None => f(t),
                Some((edge, scale)) => f(edge + scale * (1.0 - t) / t) * scale.abs() / t / t,
            };
            value += weight * height;
            gauss += RULE[index.abs_diff(10)].2 * height;
        }
        let error = (value - gauss * (0.5 * upper - 0.5 * lower)).abs();
        Self { lower, upper, tail, integral: Integral { value, error } }
    }

    /// Whether the halves' outer nodes would still be clear of their ends.
    fn can_split(&self) -> bool {
        self.upper - self.lower > 1e3 * f64::EPSILON * self.lower.abs().max(self.upper.abs())
    }
}
