//! JSON values as text, since clients send numbers and ids both with quotes and without.

use std::borrow::Cow;

use serde::de::{Deserialize, Deserializer, Error};
use serde_json::value::RawValue;

/// A string's text, nothing for null, and any other value just as it was written.
#[inline]
pub(super) fn text_of<E: Error>(raw: &RawValue) -> Result<Cow<'_, str>, E> {
    match raw.get().as_bytes() {
        [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => {
            Ok(raw.get()[1..=inside.len()].into())
        }
        [b'"', ..] => serde_json::from_str(raw.get()).map(Cow::Owned).map_err(E::custom),
        b"null" => Ok("".into()),
        _ => Ok(raw.get().into()),
    }
}

/// The text of a string, a number or null.
#[derive(Default)]
pub(super) struct Text(pub(super) String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(json)?;
        if raw.get().starts_with(['{', '[', 't', 'f']) {
            return Err(Error::custom("expected a string or a number"));
        }
        text_of(raw).map(|text| Self(text.into()))
    }
}
