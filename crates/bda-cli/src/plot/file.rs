//! Saving a figure.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Mutex;

use anyhow::{Context, Result};
use resvg::{tiny_skia, usvg};

use super::draw::{self, OVERSAMPLING};
use crate::failure::{quoted, warn};
use crate::output::Destination;
use bda_model::figure::Figure;

/// The argument of `--plot`: a path whose ending names the format.
#[derive(Debug, Clone)]
pub(crate) enum PlotFile {
    Svg(PathBuf),
    Png(PathBuf),
}

impl FromStr for PlotFile {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        match path.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).as_deref() {
            Some("svg") => Ok(Self::Svg(path.into())),
            Some("png") => Ok(Self::Png(path.into())),
            _ => Err("the name must end in .svg or .png"),
        }
    }
}

impl PlotFile {
    /// Draws `figure` to the file.
    pub(crate) fn save(&self, figure: &Figure) -> Result<()> {
        let svg = draw::svg(figure)?;
        let (path, bytes) = match self {
            Self::Svg(path) => (path, svg.into_bytes()),
            Self::Png(path) => (path, png(&svg)?),
        };
        let mut destination = Destination::open(Some(path))?;
        destination.write_all(&bytes)?;
        destination.finish()
    }
}

/// The built-in font, so that a picture is the same on any machine, and behind it the system's.
struct Fonts {
    /// The built-in font is its first. It is loaded only for a character that that one lacks.
    system: usvg::FontdbResolver,
    /// The characters that no font has.
    lacking: Mutex<BTreeSet<char>>,
}

const BUILT_IN: usvg::FontKey = usvg::FontKey(0);

impl usvg::FontResolver for Fonts {
    fn select_font(&self, _: &usvg::Font) -> Option<usvg::FontKey> {
        Some(BUILT_IN)
    }

    fn select_fallback(
        &self,
        wanted: char,
        font: &usvg::Font,
        used: &[usvg::FontKey],
    ) -> Option<usvg::FontKey> {
        let found = self.system.select_fallback(wanted, font, used);
        self.lacking.lock().ok()?.extend(found.is_none().then_some(wanted));
        found
    }

    fn load(&self, key: usvg::FontKey) -> Option<usvg::FontData> {
        match key {
            BUILT_IN => Some(usvg::FontData::new(dejavu::sans::regular(), 0)),
            _ => self.system.load(key),
        }
    }
}

fn parse(svg: &str) -> Result<usvg::Tree> {
    let system = usvg::FontdbResolver::new(|| {
        let mut fonts = usvg::fontdb::Database::new();
        fonts.load_font_data(dejavu::sans::regular().to_vec());
        fonts.load_system_fonts();
        fonts
    });
    let fonts = Fonts { system, lacking: Mutex::default() };
    let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_str(svg, &usvg::Options::default(), &resolvers)?;
    let lacking: String = fonts.lacking.lock().iter().flat_map(|set| set.iter()).collect();
    if !lacking.is_empty() {
        warn(format!(
            "no font on this system has {}, so the picture shows empty boxes; install one, such as \
             Noto Sans CJK, or draw to an .svg",
            quoted(lacking)
        ));
    }
    Ok(tree)
}

fn png(svg: &str) -> Result<Vec<u8>> {
    let tree = parse(svg)?;
    let size = tree.size().to_int_size();
    let pixels = tiny_skia::Pixmap::new(size.width() * OVERSAMPLING, size.height() * OVERSAMPLING);
    let mut pixels = pixels.context("the picture is too large")?;
    let scale = tiny_skia::Transform::from_scale(OVERSAMPLING as f32, OVERSAMPLING as f32);
    resvg::render(&tree, scale, &mut pixels.as_mut());
    Ok(pixels.encode_png()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use bda_model::figure::{Mark, Panel};

    fn picture(title: &str, marks: impl IntoIterator<Item = Mark>) -> String {
        draw::svg(&Figure::new(title, [Panel::new("x", "y").marks(marks)])).unwrap()
    }

    #[test]
    fn many_rows_make_a_small_file() {
        let points = (0..200_000).map(f64::from).map(|x| (x, (x * x).sin()));
        let band = Mark::band(points.clone().map(|(x, y)| (x, y, y + 1.0)));
        assert!(
            picture("", [Mark::line(points.clone()), Mark::points(points), band]).len() < 300_000
        );
    }

    #[test]
    fn names_stay_text() {
        let svg = picture("<script>&\u{1}", [Mark::line([(0.0, 1.0)]).label("</text>")]);
        assert!(svg.contains("&lt;script&gt;&amp;") && svg.contains("&lt;/text&gt;"));
        assert!(parse(&svg).is_ok());
    }

    #[test]
    fn text_shows_in_a_png() {
        let ink = |text: &str| {
            let text = format!(r#"<text y="15" font-family="sans-serif">{text}</text>"#);
            png(&format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20">{text}</svg>"#
            ))
        };
        assert_ne!(ink("é").unwrap(), ink("").unwrap());
    }

    #[test]
    fn any_range_can_be_drawn() {
        let values =
            [0.0, 1e-320, 1e-200, 1e9, 1e9 + 1e-6, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
        for (a, b) in values.iter().flat_map(|a| values.map(|b| (*a, b))) {
            let svg = picture("", [Mark::line([(a, a), (b, b)]), Mark::bars([(a, b)], 1.0)]);
            assert!(!svg.contains("NaN"), "{a} to {b}");
        }
    }
}
