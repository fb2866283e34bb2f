//! The flags that every command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use numdip_store::Store;

use crate::memory::Work;

/// The flags that every command takes.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// The folder that holds the tables
    #[arg(
        long,
        global = true,
        env = "NUMDIP_STORE",
        default_value = "numdip-store",
        value_name = "DIR"
    )]
    pub store: PathBuf,
    /// Threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Memory for sorting and grouping, such as 512M or 2G; what does not fit goes to disk
    #[arg(long, global = true, default_value = "2G", value_name = "SIZE", value_parser = parse_size)]
    pub memory: usize,
    /// Print no progress and no summary
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Print the summary on standard output, as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

impl Global {
    /// The store that the flags name.
    pub fn store(&self) -> Store {
        Store::open(&self.store)
    }

    /// Fails if the store is a URL, which would otherwise pass for a folder's name.
    pub fn check_store_is_local(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.store.to_string_lossy().contains("://"),
            "--store is a folder; `numdip follow URL` copies a publication into one"
        );
        Ok(())
    }

    /// Applies `--threads` and `--memory` to the process, and leaves in `memory` what its work may
    /// fill. Without `--threads`, threads start only when they are first needed.
    pub fn apply(self, work: Work) -> anyhow::Result<Self> {
        if let Some(threads) = self.threads {
            rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
        }
        Ok(Self { memory: work.budget(self.memory), ..self })
    }
}

/// Reads `512M`, `1.5GiB` or a plain count of bytes. Units are powers of 1,024.
fn parse_size(text: &str) -> Result<usize, String> {
    let upper = text.trim().to_ascii_uppercase();
    let number = upper.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let shift = match upper[number.len()..].trim_end_matches("IB").trim_end_matches('B') {
        "" => Some(0),
        "K" => Some(10),
        "M" => Some(20),
        "G" => Some(30),
        "T" => Some(40),
        _ => None,
    };
    match (number.trim().parse::<f64>(), shift) {
        (Ok(number), Some(shift)) if number > 0.0 => Ok((number * (1u64 << shift) as f64) as usize),
        _ => Err("expected a size such as 512M or 2G".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_take_the_usual_units() {
        assert_eq!(parse_size("4096"), Ok(4096));
        assert_eq!(parse_size("512m"), Ok(512 << 20));
        assert_eq!(parse_size("1.5 GiB"), Ok(3 << 29));
        assert_eq!(parse_size("2GB"), Ok(2 << 30));
        assert!(parse_size("lots").is_err());
        assert!(parse_size("0").is_err());
    }
}
