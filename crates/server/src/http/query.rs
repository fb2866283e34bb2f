//! A request's parameters. One that nothing asks for is an error, so a slip is never ignored.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;

use super::Failure;

pub(super) struct Query(Vec<(String, String)>);

impl Query {
    pub(super) fn new(query: &str) -> Self {
        Self(
            form_urlencoded::parse(query.as_bytes())
                .map(|(name, value)| (name.replace('-', "_"), value.into()))
                .collect(),
        )
    }

    /// Every value of a parameter.
    pub(super) fn all(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |(own, _)| own == name).map(|(_, value)| value).collect()
    }

    /// The items of a parameter, which are parted by commas.
    pub(super) fn list(&mut self, name: &str) -> Vec<String> {
        self.all(name).iter().flat_map(|items| items.split(',')).map(str::to_owned).collect()
    }

    pub(super) fn read<T, E: Display>(
        &mut self,
        name: &str,
        read: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Failure> {
        self.all(name)
            .pop()
            .map(|value| read(&value).map_err(|why| Failure::bad(format!("{name}: {why}"))))
            .transpose()
    }

    pub(super) fn get<T: FromStr<Err: Display>>(
        &mut self,
        name: &str,
    ) -> Result<Option<T>, Failure> {
        self.read(name, str::parse)
    }

    /// One of the words that stand for a type's values.
    pub(super) fn word<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        self.read(name, |word| serde_json::from_value(word.into()))
    }

    /// A parameter that is true if it has no value.
    pub(super) fn flag(&mut self, name: &str) -> Result<bool, Failure> {
        Ok(self
            .read(name, |value| if matches!(value, "" | "1") { Ok(true) } else { value.parse() })?
            .unwrap_or(false))
    }

    /// The parameters that say how numbers are read.
    pub(super) fn numbers(&mut self) -> Result<numdip_number::Options, Failure> {
        let renumber = self.list("renumber").into_iter().map(|it| it.parse().map_err(Failure::bad));
        Ok(numdip_number::Options {
            renumber: renumber.collect::<Result<_, _>>()?,
            region: self.get("region")?,
            numbers: self.get("numbers")?,
            strip_prefix: self.get("strip_prefix")?,
            any_length: self.flag("any_length")?,
        })
    }

    /// The names and values that have not been taken.
    pub(super) fn into_pairs(self) -> Vec<(String, String)> {
        self.0
    }

    pub(super) fn finish(self) -> Result<(), Failure> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            Err(Failure::bad(format!("this route has no parameter {name:.80?}")))
        })
    }
}
