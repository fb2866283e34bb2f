//! Errors, as statuses with a reason in JSON.

use std::io;

use hyper::StatusCode;
use hyper::header::{HeaderValue, WWW_AUTHENTICATE};
use numdip_batch::scan;

use super::{JSON, Response, whole};
use crate::snapshot::Unavailable;

#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub(super) struct Failure {
    pub(super) status: StatusCode,
    why: String,
}

impl Failure {
    pub(super) fn new(status: StatusCode, why: impl ToString) -> Self {
        Self { status, why: why.to_string() }
    }

    pub(super) fn bad(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub(super) fn too_large(why: impl ToString) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, why)
    }

    /// For a look-up, 404 says "not ported". So a table that is not there is our fault.
    pub(super) fn unavailable(why: Unavailable) -> Self {
        Self::new(
            if matches!(why, Unavailable::Unfit(_)) {
                StatusCode::BAD_REQUEST
            } else {
                StatusCode::SERVICE_UNAVAILABLE
            },
            why,
        )
    }
}

impl From<Failure> for Response {
    fn from(Failure { status, why }: Failure) -> Self {
        let mut response = whole(JSON, format!("{}\n", serde_json::json!({ "error": why })));
        *response.status_mut() = status;
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Unavailable> for Failure {
    fn from(why: Unavailable) -> Self {
        if matches!(why, Unavailable::Missing(_)) {
            Self::new(StatusCode::NOT_FOUND, why)
        } else {
            Self::unavailable(why)
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<numdip_store::Error> for Failure {
    fn from(error: numdip_store::Error) -> Self {
        use numdip_store::Error::*;
        let status = match &error {
            NoTable { name, .. } => return Unavailable::Missing(name.clone()).into(),
            BeforeHistory { .. } => StatusCode::GONE,
            OtherShard { .. } => StatusCode::MISDIRECTED_REQUEST,
            File { .. } | Table(_) | Read { .. } | Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error)
    }
}

impl From<numdip_routing::Error> for Failure {
    fn from(error: numdip_routing::Error) -> Self {
        match error {
            numdip_routing::Error::Refused(_) | numdip_routing::Error::Filter(_) => {
                Self::bad(error)
            }
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<scan::Error> for Failure {
    fn from(error: scan::Error) -> Self {
        match error {
            scan::Error::Store(error) => error.into(),
            scan::Error::Output(error) => error.into(),
            _ => Self::bad(error),
        }
    }
}

impl From<numdip_load::Error> for Failure {
    fn from(error: numdip_load::Error) -> Self {
        match error {
            numdip_load::Error::Store(error) => error.into(),
            numdip_load::Error::Temporary(error) => error.into(),
            numdip_load::Error::Refused(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            _ => Self::bad(error),
        }
    }
}
