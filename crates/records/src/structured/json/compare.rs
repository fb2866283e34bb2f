//! What counts as a change in a JSON value.
//!
//! A fingerprint is taken in one pass, bottom up. Each field and each item gets a 128-bit XXH3
//! hash. An object, or an unordered array, adds those up: addition forgets order, but unlike XOR it
//! counts repeats. The sum is hashed again before it joins its parent's, so that items cannot be
//! traded between containers. An ordered array chains its items instead. This guards against
//! chance, and is no defence against a source that sets out to make a collision.

use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::syntax::{self, Scanned, Seen, peek};

/// A fingerprint that is equal for values that differ only in key order, spacing and escapes.
///
/// With `unordered`, so is the order of the outermost arrays' items; with `fold_case`, so is the
/// case of strings, though not of keys. Numbers compare as text. It allocates only for a field
/// that has escapes, spacing or letters to fold.
pub fn json_fingerprint(text: &[u8], unordered: bool, fold_case: bool) -> u128 {
    JsonRules { unordered, fold_case, ..JsonRules::default() }.fingerprint(text)
}

/// How the parts of one JSON value are compared.
///
/// A path is field names joined by dots, in any ASCII case, and `""` is the value itself. Paths
/// pass through arrays: `token` is that field of every item.
#[derive(Clone, Debug, Default)]
pub struct JsonRules {
    unordered: bool,
    fold_case: bool,
    ignored: bool,
    fields: Vec<(String, JsonRules)>,
}

/// The rules in force at one place in a value.
#[derive(Clone, Copy)]
struct Scope<'a> {
    unordered: bool,
    fold_case: bool,
    ignored: bool,
    fields: &'a [(String, JsonRules)],
}

impl JsonRules {
    /// Makes the order of the outermost arrays at or below `path` no change.
    pub fn unordered(&mut self, path: &str) {
        self.at(path).unordered = true;
    }

    /// Makes the case of strings at or below `path` no change.
    pub fn fold_case(&mut self, path: &str) {
        self.at(path).fold_case = true;
    }

    /// Leaves the field at `path` out of fingerprints, and has [`strip`](Self::strip) drop it.
    pub fn ignore(&mut self, path: &str) {
        self.at(path).ignored = true;
    }

    /// The fingerprint of `text` under these rules. Text that is not JSON is hashed as it is.
    pub fn fingerprint(&self, text: &[u8]) -> u128 {
        let mut hasher = Hasher { text, scratch: Vec::new() };
        let start = syntax::skip_space(text, 0, &mut Seen::default());
        match hasher.item(start, self.scope(), 0) {
            Ok((end, hash)) if text[end..].trim_ascii().is_empty() => hash,
            _ => xxh3_128_with_seed(text, u64::MAX),
        }
    }

    /// Appends `text` without its ignored fields. Text that is not JSON is appended as it is.
    pub fn strip(&self, text: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        if strip(text, 0, self.scope(), 0, out) != Ok(text.len()) {
            out.truncate(start);
            out.extend_from_slice(text);
        }
    }

    fn at(&mut self, path: &str) -> &mut Self {
        path.split('.').filter(|name| !name.is_empty()).fold(self, |rules, name| {
            let known = rules.fields.iter().position(|(known, _)| known.eq_ignore_ascii_case(name));
            let index = known.unwrap_or_else(|| {
                rules.fields.push((name.to_owned(), Self::default()));
                rules.fields.len() - 1
            });
            &mut rules.fields[index].1
        })
    }

    fn scope(&self) -> Scope<'_> {
        let Self { unordered, fold_case, ignored, ref fields } = *self;
        Scope { unordered, fold_case, ignored, fields }
    }
}

impl Scope<'_> {
    #[inline(always)]
    fn field(self, quoted: &[u8]) -> Self {
        match self.fields.iter().find(|(name, _)| syntax::is_name(quoted, name)) {
            None => Self { fields: &[], ignored: false, ..self },
            Some((_, rules)) => Self {
                unordered: self.unordered | rules.unordered,
                fold_case: self.fold_case | rules.fold_case,
                ..rules.scope()
            },
        }
    }
}

struct Hasher<'a> {
    text: &'a [u8],
    scratch: Vec<u8>,
}

impl Hasher<'_> {
    #[inline(always)]
    fn item(&mut self, at: usize, scope: Scope, depth: usize) -> Scanned<(usize, u128)> {
        match peek(self.text, at) {
            b'{' => self.object(at, scope, depth),
            b'[' => self.array(at, scope, depth),
            _ => {
                let mut seen = Seen::default();
                let end = syntax::scalar(self.text, at, &mut seen)?;
                Ok((end, self.leaf([at, at, at, end], seen, scope.fold_case)))
            }
        }
    }

    fn object(&mut self, at: usize, scope: Scope, depth: usize) -> Scanned<(usize, u128)> {
        let (text, mut sum) = (self.text, 0_u128);
        let end = syntax::container(text, at, depth, &mut Seen::default(), |at, _| {
            let mut seen = Seen::default();
            let (name_end, value) = syntax::name(text, at, &mut seen)?;
            let scope = scope.field(&text[at..name_end]);
            let (end, hash) = if matches!(peek(text, value), b'{' | b'[') {
                let (end, inner) = self.item(value, scope, depth + 1)?;
                (end, chain(self.leaf([at, name_end, value, value], seen, false), inner))
            } else {
                let end = syntax::scalar(text, value, &mut seen)?;
                (end, self.leaf([at, name_end, value, end], seen, scope.fold_case))
            };
            sum = sum.wrapping_add(if scope.ignored { 0 } else { hash });
            Ok(end)
        })?;
        Ok((end, chain(b'{'.into(), sum)))
    }

    fn array(&mut self, at: usize, scope: Scope, depth: usize) -> Scanned<(usize, u128)> {
        let mut whole = 0_u128;
        let end = syntax::container(self.text, at, depth, &mut Seen::default(), |at, _| {
            let (end, hash) = self.item(at, Scope { unordered: false, ..scope }, depth + 1)?;
            whole = if scope.unordered { whole.wrapping_add(hash) } else { chain(whole, hash) };
            Ok(end)
        })?;
        Ok((end, chain(b'['.into(), whole)))
    }

    /// Hashes `"name":scalar`, either of which may be missing, with strings unescaped. Most text is
    /// already in that form. The name's length is the seed, because a name may hold `":` itself.
    #[inline(always)]
    fn leaf(&mut self, [start, name_end, value, end]: [usize; 4], seen: Seen, fold: bool) -> u128 {
        let (name, scalar) = (&self.text[start..name_end], &self.text[value..end]);
        let fold = fold
            && scalar.starts_with(b"\"")
            && (seen.escape || scalar.iter().any(|byte| matches!(byte, b'A'..=b'Z' | 0x80..)));
        if seen.escape | seen.space | fold {
            return self.respelt_leaf(name, scalar, fold);
        }
        xxh3_128_with_seed(&self.text[start..end], name.len() as u64)
    }

    fn respelt_leaf(&mut self, name: &[u8], scalar: &[u8], fold: bool) -> u128 {
        let plain = &mut self.scratch;
        plain.clear();
        syntax::unescape(name, plain);
        let name_length = plain.len();
        plain.extend((name_length > 0).then_some(b':'));
        let value = plain.len();
        syntax::unescape(scalar, plain);
        if fold {
            plain[value..].make_ascii_lowercase();
            if let Some(text) = str::from_utf8(&plain[value..]).ok().filter(|s| !s.is_ascii()) {
                plain.splice(value.., text.to_lowercase().into_bytes());
            }
        }
        xxh3_128_with_seed(plain, name_length as u64)
    }
}

#[inline(always)]
fn chain(first: u128, second: u128) -> u128 {
    xxh3_128([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}

fn strip(text: &[u8], at: usize, scope: Scope, depth: usize, out: &mut Vec<u8>) -> Scanned {
    let open = peek(text, at);
    if scope.fields.is_empty() || !matches!(open, b'{' | b'[') {
        let end = syntax::value(text, at, depth, &mut Seen::default())?;
        out.extend_from_slice(&text[at..end]);
        return Ok(end);
    }
    out.push(open);
    let first = out.len();
    let end = syntax::container(text, at, depth, &mut Seen::default(), |mut at, seen| {
        let (before, mut scope) = (out.len(), Scope { ignored: false, ..scope });
        out.extend((before > first).then_some(b','));
        if open == b'{' {
            let (name_end, value) = syntax::name(text, at, seen)?;
            out.extend_from_slice(&text[at..name_end]);
            out.push(b':');
            (scope, at) = (scope.field(&text[at..name_end]), value);
        }
        let end = strip(text, at, scope, depth + 1, out)?;
        if scope.ignored {
            out.truncate(before);
        }
        Ok(end)
    })?;
    out.push(text[end - 1]);
    Ok(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(a: &str, b: &str, unordered: bool, fold_case: bool) -> bool {
        let [a, b] = [a, b].map(|text| json_fingerprint(text.as_bytes(), unordered, fold_case));
        a == b
    }

    #[test]
    fn spelling_is_no_change() {
        for (a, b) in [
            (r#"{"a":1,"b":{"c":[true,"x"]}}"#, r#" { "b" : {"c": [ true, "x"]}, "a": 1 } "#),
            (r#"{"é":["a/b","😀"]}"#, r#"{"\u00e9":["a\/b","\ud83d\ude00"]}"#),
        ] {
            assert!(same(a, b, false, false), "{a} {b}");
        }
    }

    #[test]
    fn these_are_changes_even_when_unordered() {
        for (a, b) in [
            ("[1,1,2]", "[1,2,2]"),
            ("[1,1]", "[]"),
            ("[]", "{}"),
            ("[1]", r#"["1"]"#),
            ("[0.10000000000000000001]", "[0.1]"),
            ("[[1,2]]", "[[2,1]]"),
            (r#"{"a":1,"b":2}"#, r#"{"a":2,"b":1}"#),
            (r#"{"a":[1],"b":[2]}"#, r#"{"a":[2],"b":[1]}"#),
            (r#"[{"a":1,"b":2},{"a":3,"b":4}]"#, r#"[{"a":1,"b":4},{"a":3,"b":2}]"#),
            (r#"{"a\":\"b":"c"}"#, r#"{"a":"b\":\"c"}"#),
            (r#"{"a":null}"#, "{}"),
            ("[1", "[2"),
        ] {
            assert!(!same(a, b, true, false), "{a} {b}");
        }
    }

    #[test]
    fn order_and_case_are_changes_unless_declared() {
        assert!(!same("[1,2]", "[2,1]", false, false));
        assert!(same(r#"{"a":[1,{"b":2}]}"#, r#"{"a":[{"b":2},1]}"#, true, false));
        assert!(!same(r#"["Ab"]"#, r#"["aB"]"#, false, false));
        assert!(same(r#"{"k":"\u0041É"}"#, r#"{"k":"aé"}"#, false, true));
        assert!(!same(r#"{"K":1}"#, r#"{"k":1}"#, false, true));
    }

    #[test]
    fn rules_reach_only_their_paths() {
        let mut rules = JsonRules::default();
        rules.unordered("tags");
        rules.ignore("meta.token");
        let text = br#"[{"tags":[1,2],"path":[1,2],"meta":{"Token":"x","n":1}}]"#;
        let mut stripped = Vec::new();
        rules.strip(text, &mut stripped);
        assert_eq!(stripped, br#"[{"tags":[1,2],"path":[1,2],"meta":{"n":1}}]"#);
        let same = |other: &[u8]| rules.fingerprint(other) == rules.fingerprint(text);
        assert!(same(br#"[{"tags":[2,1],"path":[1,2],"meta":{"n":1}}]"#));
        assert!(!same(br#"[{"tags":[1,2],"path":[2,1],"meta":{"n":1}}]"#));
    }
}
