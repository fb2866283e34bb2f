//! What one destination costs, and so what a call to it does.

use crate::money::rounded;
use crate::{Money, Rate};

/// One row of a deck, for one jurisdiction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tariff {
    /// The charge for a minute.
    pub rate: Rate,
    /// The charge for connecting.
    pub fee: Rate,
    /// The seconds that any call is billed for.
    pub least_s: u32,
    /// The steps in which the seconds after those are billed. It is never zero.
    pub step_s: u32,
}

impl Tariff {
    /// The seconds that so much talk is billed for.
    #[inline]
    pub fn billed_s(self, talk_ms: i64) -> i64 {
        let seconds = (talk_ms.max(0) as u64).div_ceil(1000);
        let further =
            seconds.saturating_sub(self.least_s.into()).next_multiple_of(self.step_s.into());
        if seconds == 0 { 0 } else { i64::from(self.least_s) + further as i64 }
    }

    /// What so much talk costs. No talk is free.
    #[inline]
    pub fn charge(self, talk_ms: i64) -> Money {
        const DIVISOR: i64 = 60 * 10_i64.pow(Rate::PLACES - Money::PLACES);
        let billed_s = i128::from(self.billed_s(talk_ms));
        let fee = i128::from(self.fee.0) * 60 * billed_s.signum();
        Money(rounded(i128::from(self.rate.0) * billed_s + fee, DIVISOR))
    }

    /// The longest call, up to `most_s`, that a balance pays for.
    pub fn seconds_for(self, balance: Money, most_s: u32) -> u32 {
        let (mut paid, mut unpaid) = (0, i64::from(most_s) + 1);
        while unpaid - paid > 1 {
            let middle = paid.midpoint(unpaid);
            *(if self.charge(middle * 1000) <= balance { &mut paid } else { &mut unpaid }) = middle;
        }
        paid as u32
    }
}

/// Whether a record's disposition says that it was answered, whatever talk it shows.
#[inline]
pub fn is_answered(disposition: &[u8]) -> bool {
    disposition.eq_ignore_ascii_case(b"ANSWERED")
}

/// Whether a record's disposition makes it free, whatever talk it shows. Asterisk counts the time
/// that a caller spent at a prompt.
#[inline]
pub fn is_unanswered(disposition: &[u8]) -> bool {
    ["NO ANSWER", "BUSY", "FAILED", "CONGESTION"]
        .iter()
        .any(|word| word.as_bytes().eq_ignore_ascii_case(disposition))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tariff(rate: &str, fee: &str, least_s: u32, step_s: u32) -> Tariff {
        let [rate, fee] = [rate, fee].map(|it| Rate::read(it.as_bytes()).unwrap());
        Tariff { rate, fee, least_s, step_s }
    }

    #[test]
    fn a_call_is_billed_in_steps_and_rounded_once() {
        for (tariff, talk_ms, billed_s, charge) in [
            (tariff("0.012", "0", 30, 6), 44_000, 48, "0.0096"),
            (tariff("0.012", "0", 30, 6), 1, 30, "0.006"),
            (tariff("0.07", "0", 1, 1), 90_000, 90, "0.105"),
            (tariff("0.01", "0.0000004", 1, 1), 2_000, 2, "0.000334"),
            (tariff("0.6", "0.05", 60, 60), 60_001, 120, "1.25"),
            (tariff("0.6", "0.05", 60, 60), 0, 0, "0"),
        ] {
            assert_eq!(
                (tariff.billed_s(talk_ms), &*tariff.charge(talk_ms).to_string()),
                (billed_s, charge)
            );
        }
    }

    #[test]
    fn a_balance_pays_for_whole_steps() {
        let seconds = |balance| tariff("0.6", "0.05", 30, 6).seconds_for(Money(balance), 3600);
        assert_eq!([349_999, 350_000, 1_000_000, i64::MAX].map(seconds), [0, 30, 90, 3600]);
    }
}
