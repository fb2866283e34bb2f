//! Expands libphonenumber's regular expressions, which are all finite, into the paths through them.

use std::ops::Range;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// A set of digits: bit `d` stands for the digit `d`.
pub type DigitSet = u16;

/// The set of all ten digits.
pub const ANY_DIGIT: DigitSet = (1 << 10) - 1;

/// One way to match a pattern, from the first digit on.
#[derive(Clone, Default)]
pub struct Path {
    /// The digits allowed at each position.
    pub steps: Vec<DigitSet>,
    /// Whether the number must end where the path does.
    pub anchored: bool,
    /// The capture groups on this path, by their number.
    pub groups: Vec<(u32, Range<usize>)>,
}

impl Path {
    /// Whether a number of `length` digits can follow this path.
    pub fn fits(&self, length: usize) -> bool {
        if self.anchored { self.steps.len() == length } else { self.steps.len() <= length }
    }
}

/// The paths of a pattern that must match a whole number.
pub fn whole(pattern: &str) -> Vec<Path> {
    leading(pattern).into_iter().map(|path| Path { anchored: true, ..path }).collect()
}

/// The paths of a pattern that matches the start of a number, in the order a regex prefers them.
pub fn leading(pattern: &str) -> Vec<Path> {
    if pattern.is_empty() {
        return Vec::new();
    }
    // The metadata wraps every pattern in anchors, whichever way it is meant to match.
    let bare = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
    let mut parser = ParserBuilder::new().unicode(false).build();
    let hir = parser.parse(bare.expect("an anchored pattern")).expect("a valid pattern");
    extend(Path::default(), &hir)
}

fn extend(mut path: Path, hir: &Hir) -> Vec<Path> {
    match hir.kind() {
        HirKind::Empty => {}
        HirKind::Look(Look::End) => path.anchored = true,
        HirKind::Literal(text) => path.steps.extend(text.0.iter().map(|digit| 1 << (digit - b'0'))),
        HirKind::Class(class) => path.steps.push(digit_set(class)),
        HirKind::Concat(parts) => return parts.iter().fold(vec![path], extend_all),
        HirKind::Alternation(choices) => {
            return choices.iter().flat_map(|choice| extend(path.clone(), choice)).collect();
        }
        HirKind::Repetition(repeat) => {
            let most = repeat.max.expect("a finite pattern");
            let times =
                |count| (0..count).map(|_| &*repeat.sub).fold(vec![path.clone()], extend_all);
            return (repeat.min..=most).rev().flat_map(times).collect();
        }
        HirKind::Capture(group) => {
            let start = path.steps.len();
            let mut paths = extend(path, &group.sub);
            for path in &mut paths {
                path.groups.push((group.index, start..path.steps.len()));
            }
            return paths;
        }
        HirKind::Look(other) => panic!("unexpected assertion {other:?}"),
    }
    vec![path]
}

fn extend_all(paths: Vec<Path>, hir: &Hir) -> Vec<Path> {
    paths.into_iter().flat_map(|path| extend(path, hir)).collect()
}

fn digit_set(class: &Class) -> DigitSet {
    let ranges = match class {
        Class::Bytes(bytes) => bytes.clone(),
        Class::Unicode(characters) => characters.to_byte_class().expect("a class of digits"),
    };
    let digits = ranges.iter().flat_map(|range| range.start()..=range.end());
    digits.fold(0, |set, digit| set | 1 << (digit - b'0'))
}
