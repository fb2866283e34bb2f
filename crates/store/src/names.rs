//! The names of tables, sources and columns.

use std::collections::HashMap;

use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 64;

/// Tables and sources name files, so their names cannot reach outside a folder or be hidden.
pub fn check_name(name: &str) -> Result<()> {
    let allowed = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let fits = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.');
    if fits && name.chars().all(allowed) { Ok(()) } else { Err(Error::BadName(name.into())) }
}

/// Whether two column names agree, case and outer spaces aside.
pub fn same_name(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|name| name.trim().chars().flat_map(char::to_lowercase));
    a.eq(b)
}

/// The place of a column among `names`. An exact match wins over one that differs in case.
pub fn find_name(names: &[String], name: &str) -> Option<usize> {
    let exact = names.iter().position(|known| known == name);
    exact.or_else(|| names.iter().position(|known| same_name(known, name)))
}

/// The place among `known` of each of `names`, which are distinct, adding those that are new. A
/// name takes one that differs in case only if no other of `names` has taken that.
pub fn number_names(known: &mut Vec<String>, names: &[String]) -> Vec<usize> {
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
