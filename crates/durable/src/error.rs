//! Adds the action and the path to an I/O error, and keeps its kind.

use std::io;
use std::path::Path;

pub(crate) trait Context<T> {
    /// Words a failure as "cannot `action` `path`: cause".
    fn doing(self, action: &str, path: &Path) -> io::Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> io::Result<T> {
        self.map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot {action} {}: {cause}", path.display()))
        })
    }
}
