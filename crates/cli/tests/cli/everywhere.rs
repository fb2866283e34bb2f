//! What holds for every command.

use crate::support::Dir;

#[test]
fn an_unknown_command_is_an_error() {
    Dir::new().run("frobnicate").fails_with(&["frobnicate"]);
}
