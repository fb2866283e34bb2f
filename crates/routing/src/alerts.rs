//! What rules have done, as operators see it.

use std::collections::BTreeMap;

use numdip_records::time::rfc3339;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rules::Action;

/// A rule has begun to act on some calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    /// When, in milliseconds since 1970.
    pub time: i64,
    /// Its name.
    pub rule: String,
    /// What it does.
    pub action: Action,
    /// The account of the call that set it off.
    pub account: String,
    /// The value in each dimension that it counts by.
    pub per: BTreeMap<String, String>,
    /// What it found.
    pub reason: String,
    /// Until when it holds, if it has a `for`.
    pub until: Option<i64>,
}

impl Alert {
    /// The alert as the API and the webhook give it.
    pub fn to_json(&self) -> Value {
        let mut json = json!(self);
        (json["time"], json["until"]) = (rfc3339(self.time).into(), self.until.map(rfc3339).into());
        json
    }
}

/// A rule that holds for a set time.
#[derive(Clone, Debug)]
pub struct Block {
    /// What it is lifted by.
    pub id: String,
    /// How it began.
    pub alert: Alert,
}

impl Block {
    /// The block as the API gives it.
    pub fn to_json(&self) -> Value {
        let mut json = self.alert.to_json();
        json["id"] = self.id.clone().into();
        json
    }
}
