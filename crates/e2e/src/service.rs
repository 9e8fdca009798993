//! One address before two replicas of the operator, as its Service is.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use scanmill_testkit::{OperatorCommand, free_address};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// It stops when dropped.
pub struct Service {
    address: SocketAddr,
    replicas: [SocketAddr; 2],
    _accepting: JoinSet<Result<()>>,
}

impl Service {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let replicas = [free_address(Ipv4Addr::LOCALHOST)?, free_address(Ipv4Addr::LOCALHOST)?];
        let address = listener.local_addr()?;
        let accept = async move {
            for replica in replicas.into_iter().cycle() {
                let (mut client, _) = listener.accept().await?;
                tokio::spawn(async move {
                    copy_bidirectional(&mut client, &mut TcpStream::connect(replica).await?).await
                });
            }
            Ok(())
        };
        Ok(Self { address, replicas, _accepting: [accept].into_iter().collect() })
    }

    /// Makes `operator` the replica of this number, 0 or 1.
    pub fn before(&self, operator: OperatorCommand, number: usize) -> OperatorCommand {
        let (own, shared) = (self.replicas[number], self.address);
        operator.args([format!("--renewal-bind-address={own}"), format!("--renewal-url=http://{shared}")])
    }
}
