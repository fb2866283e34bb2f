//! Connections to one server or to a cluster, whichever is found at the URLs.

use std::path::Path;
use std::time::Duration;

use numdip_routing::sharing::Shared;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, FromRedisValue, IntoConnectionInfo,
};
use tokio::time::timeout;

/// How long anything but a decision waits for an answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// Why Valkey did not answer. It never holds a URL, which may hold a password.
pub(crate) type Failure = String;

/// Where Valkey is, and what our keys there begin with.
#[derive(Clone)]
pub struct Address {
    nodes: Vec<ConnectionInfo>,
    pub(crate) prefix: String,
}

/// Clones share it, and their commands are pipelined.
#[derive(Clone)]
pub(crate) enum Connection {
    Server(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(crate) async fn within<T>(
    limit: Duration,
    step: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(limit, step).await.unwrap_or_else(|_| Err("it did not answer in time".into()))
}

impl Address {
    /// Checks the settings, whose files are in `folder`.
    pub fn new(shared: &Shared, folder: &Path) -> Result<Self, String> {
        let read = |file: &Path| {
            std::fs::read_to_string(folder.join(file))
                .map_err(|why| format!("cannot read {}: {why}", file.display()))
        };
        let password = shared.password_file.as_deref().map(read).transpose()?;
        let node = |url: &String| {
            let node = url.as_str().into_connection_info().ok()?;
            let settings = password.iter().fold(node.redis_settings().clone(), |it, password| {
                it.set_password(password.trim())
            });
            let tcp = node.tcp_settings().clone().set_nodelay(true);
            Some(node.set_redis_settings(settings).set_tcp_settings(tcp))
        };
        let nodes =
            shared.valkey.iter().map(node).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
        let nodes = nodes.ok_or("valkey must be a URL such as redis://10.0.0.9:6379 or rediss://valkey.example, or a list of them")?;
        match shared.prefix.as_deref().unwrap_or("numdip") {
            prefix if prefix.contains(['{', '}']) => {
                Err("prefix may hold no braces, which would put every key on one node".into())
            }
            prefix => Ok(Self { nodes, prefix: prefix.into() }),
        }
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Failure> {
        let mut failure = Failure::new();
        for node in &self.nodes {
            match within(PATIENCE, async {
                self.connect_by(node).await.map_err(|it| it.to_string())
            })
            .await
            {
                Ok(connection) => return Ok(connection),
                Err(why) => failure = why,
            }
        }
        Err(failure)
    }

    async fn connect_by(&self, node: &ConnectionInfo) -> redis::RedisResult<Connection> {
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let mut server = Client::open(node.clone())?
            .get_multiplexed_async_connection_with_config(&config)
            .await?;
        if !redis::cmd("INFO")
            .arg("cluster")
            .query_async::<String>(&mut server)
            .await?
            .contains("cluster_enabled:1")
        {
            return Ok(Connection::Server(server));
        }
        let cluster =
            ClusterClient::builder([node.clone()]).tcp_settings(node.tcp_settings().clone());
        cluster
            .retries(2)
            .min_retry_wait(5)
            .max_retry_wait(20)
            .build()?
            .get_async_connection()
            .await
            .map(Connection::Cluster)
    }
}

impl Connection {
    pub(crate) async fn ask<T: FromRedisValue>(mut self, command: Cmd) -> Result<T, Failure> {
        match &mut self {
            Self::Server(server) => command.query_async(server).await,
            Self::Cluster(cluster) => command.query_async(cluster).await,
        }
        .map_err(|error| error.to_string())
    }
}
