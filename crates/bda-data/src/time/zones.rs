//! Zones that a time names by an abbreviation, as the time zone database has them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::FixedState;
use jiff::Timestamp;

/// What a time says of its zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    /// Nothing: it is what a clock showed.
    None,
    /// Its offset from UTC is certain.
    Offset,
    /// The place of an abbreviation among those that are known.
    Abbreviated(u16),
    /// A hash of some other name.
    Unknown(u16),
}

struct Abbreviation {
    name: String,
    /// Its offset in each zone that has used it since 1970, by the number of that zone.
    offsets: BTreeMap<usize, i32>,
    /// The commonest of those.
    usual: i32,
}

/// In order of their names.
static ABBREVIATIONS: LazyLock<Vec<Abbreviation>> = LazyLock::new(|| {
    const YEAR_2038: Timestamp = Timestamp::constant(1 << 31, 0);
    let database = jiff::tz::db();
    let mut all = BTreeMap::<String, BTreeMap<usize, i32>>::new();
    let zones = database.available().filter_map(|name| database.get(name.as_str()).ok());
    for (number, zone) in zones.enumerate() {
        let changes = zone.following(Timestamp::UNIX_EPOCH).map(|change| change.timestamp());
        for time in
            [Timestamp::UNIX_EPOCH].into_iter().chain(changes.take_while(|time| *time < YEAR_2038))
        {
            let now = zone.to_offset_info(time);
            all.entry(now.abbreviation().into())
                .or_default()
                .insert(number, now.offset().seconds());
        }
    }
    let abbreviation = |(name, offsets): (_, BTreeMap<_, _>)| {
        Some(Abbreviation { name, usual: commonest(offsets.values().copied())?, offsets })
    };
    all.into_iter().filter_map(abbreviation).collect()
});

fn commonest(offsets: impl Iterator<Item = i32>) -> Option<i32> {
    let mut offsets = Vec::from_iter(offsets);
    offsets.sort_unstable();
    offsets.chunk_by(i32::eq).max_by_key(|run| run.len()).map(|run| run[0])
}

impl Zone {
    /// The zone that is called `name`, and the seconds by which it is taken to be ahead of UTC.
    pub(super) fn called(name: &str) -> (Self, i32) {
        if matches!(name, "Z" | "z" | "UTC") {
            return (Self::Offset, 0);
        }
        match ABBREVIATIONS.binary_search_by(|each| each.name.as_str().cmp(name)) {
            Ok(place) => (Self::Abbreviated(place as u16), ABBREVIATIONS[place].usual),
            Err(_) => (Self::Unknown(FixedState::default().hash_one(name) as u16), 0),
        }
    }

    pub(super) fn is_unknown(self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    /// The seconds by which it is ahead of `other`, if the pair shows that better than their usual offsets.
    /// IST is an hour ahead of GMT, as in Ireland, and an hour behind IDT, as in Israel. A time with no
    /// zone is taken to be in the other's.
    #[cold]
    pub(super) fn ahead_of(self, other: Self) -> Option<i32> {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => Some(0),
            (Self::Abbreviated(first), Self::Abbreviated(second)) => {
                let [first, second] =
                    [first, second].map(|place| &ABBREVIATIONS[place as usize].offsets);
                commonest(
                    first.iter().filter_map(|(zone, offset)| Some(offset - second.get(zone)?)),
                )
            }
            _ => None,
        }
    }
}
