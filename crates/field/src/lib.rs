//! What files and tables have in common: a value, and the rule by which columns are named.

use std::collections::HashMap;

/// One value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    /// The text, with quotes and escapes undone.
    pub text: &'a [u8],
    /// The text is a JSON value other than a string.
    pub json: bool,
}

impl<'a> Cell<'a> {
    /// A cell of plain text.
    #[inline]
    pub fn plain(text: &'a [u8]) -> Self {
        Self { text, json: false }
    }

    /// Whether the cell holds nothing: no text, or JSON's `null`.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() || (self.json && self.text == b"null")
    }
}

/// Whether a reference names a column, case and outer spaces aside.
pub fn same_name(reference: &str, name: &str) -> bool {
    if reference == name {
        return true;
    }
    let (reference, name) = (reference.trim(), name.trim());
    if reference.is_ascii() && name.is_ascii() {
        return reference.eq_ignore_ascii_case(name);
    }
    reference.chars().flat_map(char::to_lowercase).eq(name.chars().flat_map(char::to_lowercase))
}

/// The first of `names` that is exactly `reference`, or else the first that is the same name.
pub fn find_name(reference: &str, names: &[String]) -> Option<usize> {
    let exact = names.iter().position(|name| name == reference);
    exact.or_else(|| names.iter().position(|name| same_name(reference, name)))
}

/// The column that a reference such as `3` stands for, which counts from 1.
pub fn position(reference: &str) -> Option<usize> {
    reference.trim().parse::<usize>().ok()?.checked_sub(1)
}

/// The place among `known` of each of `names`, adding those that are new. A name takes one that
/// differs in case only if no other of `names` has taken that. Only equal lists may repeat a name.
pub fn number_names(known: &mut Vec<String>, names: &[String]) -> Vec<usize> {
    if known == names {
        return (0..names.len()).collect();
    }
    let exact: HashMap<&String, usize> = known.iter().zip(0..).collect();
    let exact: Vec<_> = names.iter().map(|name| exact.get(name).copied()).collect();
    let mut is_free = vec![true; known.len()];
    exact.iter().flatten().for_each(|&place| is_free[place] = false);
    let mut claim = |name: &String| {
        let alike = (0..is_free.len()).find(|&at| is_free[at] && same_name(&known[at], name));
        alike.inspect(|&place| is_free[place] = false).unwrap_or_else(|| {
            known.push(name.clone());
            known.len() - 1
        })
    };
    names.iter().zip(exact).map(|(name, exact)| exact.unwrap_or_else(|| claim(name))).collect()
}
