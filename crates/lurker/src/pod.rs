//! Reads the few fields that the lurker needs of its own pod.

use std::{cell::OnceCell, fs, net::Ipv6Addr, path::Path, time::Duration};

use reqwest::{Certificate, Client, StatusCode};
use scanmill_transfer::{http_client, root_cause};
use serde::Deserialize;

use crate::{report::Failure, variable};

const REQUEST_LIMIT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub restart_policy: String,
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
}

#[derive(Deserialize)]
pub struct ContainerStatus {
    pub name: String,
    #[serde(default)]
    pub state: State,
}

#[derive(Default, Deserialize)]
pub struct State {
    pub terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terminated {
    pub exit_code: i32,
}

pub enum Unread {
    Gone,
    Passing(String),
    Final(String),
}

impl From<reqwest::Error> for Unread {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_builder() { Self::Final } else { Self::Passing };
        kind(format!("cannot ask the API server: {}", root_cause(&error.without_url())))
    }
}

pub struct OwnPod<'a> {
    path: String,
    account: &'a Path,
    /// Made on first use, to keep the long wait small.
    client: OnceCell<Client>,
}

impl<'a> OwnPod<'a> {
    pub fn from_env(account: &'a Path) -> Result<Self, Failure> {
        let required = |name| variable(name).ok_or_else(|| Failure::Usage(format!("{name} is not set")));
        let path = format!("/api/v1/namespaces/{}/pods/{}", required("NAMESPACE")?, required("POD_NAME")?);
        Ok(Self { path, account, client: OnceCell::new() })
    }

    pub async fn read(&self) -> Result<Pod, Unread> {
        // The kubelet rotates the token, so it is read each time.
        let token = self.credential("token")?;
        let request = self.client()?.get(format!("https://{}{}", api_server()?, self.path));
        let response = request.bearer_auth(token.trim()).send().await?;
        let answered = format!("the API server answered {}", response.status());
        match response.status() {
            StatusCode::OK => Ok(response.json().await?),
            StatusCode::NOT_FOUND => Err(Unread::Gone),
            StatusCode::UNAUTHORIZED => Err(Unread::Final(format!(
                "{answered}: the pod or its service account may have been deleted"
            ))),
            StatusCode::FORBIDDEN => Err(Unread::Final(format!(
                "{answered}: the pod's service account needs the right to get pods"
            ))),
            _ => Err(Unread::Passing(answered)),
        }
    }

    fn client(&self) -> Result<&Client, Unread> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let authorities = Certificate::from_pem_bundle(self.credential("ca.crt")?.as_bytes())?;
        let client = http_client().no_proxy().tls_certs_only(authorities).timeout(REQUEST_LIMIT).build()?;
        Ok(self.client.get_or_init(|| client))
    }

    fn credential(&self, name: &str) -> Result<String, Unread> {
        let path = self.account.join(name);
        fs::read_to_string(&path).map_err(|error| {
            Unread::Final(format!("cannot read the service account's {}: {error}", path.display()))
        })
    }
}

fn api_server() -> Result<String, Unread> {
    let host = variable("KUBERNETES_SERVICE_HOST");
    let host = host.ok_or_else(|| Unread::Final("KUBERNETES_SERVICE_HOST is not set".into()))?;
    let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".into());
    Ok(if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
}
