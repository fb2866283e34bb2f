//! Offers each flag of a group again, as `--feed-FLAG`.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};

/// The flags of `T`, each behind `feed-`.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct ForFeed<T>(pub T);

fn flags<T: Args>() -> Command {
    T::augment_args(Command::new("numdip enrich --feed").no_binary_name(true))
}

fn prefixed(flag: &Arg) -> String {
    format!("feed-{}", flag.get_long().unwrap_or_default())
}

impl<T: Args> ForFeed<T> {
    /// A message about the feed, with its flags as they are spelt here. `--region` serves both.
    pub fn reword(message: &str) -> String {
        let command = flags::<T>();
        let reword = |word: &str| {
            let name = word.strip_prefix("--")?.trim_end_matches(|it: char| !it.is_alphabetic());
            let is_ours = command.get_arguments().any(|flag| flag.get_long() == Some(name));
            (is_ours && name != "region").then(|| word.replacen("--", "--feed-", 1))
        };
        message
            .split_inclusive(' ')
            .map(|word| reword(word).unwrap_or_else(|| word.into()))
            .collect()
    }
}

impl<T: Args> Args for ForFeed<T> {
    fn augment_args(command: Command) -> Command {
        flags::<T>().get_arguments().fold(command, |command, flag| {
            let action = if flag.get_action().takes_values() {
                ArgAction::Append
            } else {
                ArgAction::SetTrue
            };
            command.arg(
                Arg::new(prefixed(flag))
                    .long(prefixed(flag))
                    .action(action)
                    .requires("feed")
                    .hide(true),
            )
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Args> FromArgMatches for ForFeed<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let (command, mut words) = (flags::<T>(), Vec::new());
        for flag in command.get_arguments() {
            let (id, long) = (prefixed(flag), flag.get_long().unwrap_or_default());
            if flag.get_action().takes_values() {
                words.extend(
                    matches
                        .get_many::<String>(&id)
                        .into_iter()
                        .flatten()
                        .map(|value| format!("--{long}={value}")),
                );
            } else if matches.get_flag(&id) {
                words.push(format!("--{long}"));
            }
        }
        T::from_arg_matches(&command.try_get_matches_from(words)?).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
