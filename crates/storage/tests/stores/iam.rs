//! Temporary credentials, from mocks of IMDSv2, STS and the EKS Pod Identity agent.
//!
//! The mocks hand out sessions that MinIO really issued, so a URL works only if it carries the right token.

use std::{collections::HashMap, fs, net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::{Query, State},
    routing::{get, post, put},
};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use parking_lot::Mutex;
use scanmill_storage::{Settings, Storage};
use scanmill_testkit::{Minio, free_address, http_client};
use scanmill_transfer::{Error, Method};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::backends::{self, HOUR, failure, mock, new_key, read, skip};

const ROLE: &str = "arn:aws:iam::123456789012:role/scanmill";
const MINUTE: Duration = Duration::from_mins(1);

type Answer = Result<String, (StatusCode, &'static str)>;
const DENIED: Answer =
    Err((StatusCode::FORBIDDEN, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"));

struct Aws {
    minio: &'static Minio,
    /// The service account's token, as the kubelet projects it.
    token: NamedTempFile,
    lifetime: Mutex<Duration>,
    denying: Mutex<bool>,
    /// The access keys handed out so far.
    issued: Mutex<Vec<String>>,
}

impl Aws {
    /// Also returns settings in which every AWS address is the mock's.
    async fn start() -> Result<(Arc<Self>, Settings)> {
        let token = NamedTempFile::new()?;
        fs::write(&token, "first-identity-token")?;
        let aws = Arc::new(Self {
            minio: Minio::shared().await?,
            token,
            lifetime: HOUR.into(),
            denying: false.into(),
            issued: Mutex::default(),
        });
        let router = Router::new()
            .route("/latest/api/token", put(imds_token))
            .route("/latest/meta-data/iam/security-credentials/", get(imds_role))
            .route("/latest/meta-data/iam/security-credentials/node-role", get(imds_credentials))
            .route("/v1/credentials", get(pod_identity))
            .route("/", post(web_identity));
        let url = mock(router.with_state(Arc::clone(&aws))).await?;
        let settings = Settings {
            s3_auth_type: Some("aws-iam".into()),
            s3_access_key: None,
            s3_secret_key: None,
            s3_aws_sts_endpoint: Some(url.clone()),
            aws_ec2_metadata_service_endpoint: Some(url),
            ..backends::minio().await?
        };
        Ok((aws, settings))
    }

    fn token_file(&self) -> String {
        self.token.path().display().to_string()
    }

    fn irsa(&self, settings: Settings) -> Settings {
        Settings {
            aws_role_arn: Some(ROLE.into()),
            aws_web_identity_token_file: Some(self.token_file()),
            ..settings
        }
    }

    fn accepts(&self, token: Option<&str>) -> bool {
        !*self.denying.lock() && token == Some(&fs::read_to_string(&self.token).unwrap())
    }

    /// An access key, its secret, its session token and their expiry.
    async fn issue(&self) -> [String; 4] {
        let document = assume_role(self.minio).await.unwrap();
        let field =
            |name| document.split(&format!("{name}>")).nth(1).unwrap().trim_end_matches("</").to_owned();
        self.issued.lock().push(field("AccessKeyId"));
        let expiry = Timestamp::now() + *self.lifetime.lock();
        [field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken"), format!("{expiry:.0}")]
    }

    async fn issue_json(&self) -> String {
        let [id, secret, token, expiry] = self.issue().await;
        json!({"Code": "Success", "AccessKeyId": id, "SecretAccessKey": secret, "Token": token, "Expiration": expiry})
            .to_string()
    }

    /// Which of the issued sessions signs a new URL, after checking that MinIO takes it.
    async fn session_of(&self, storage: &Storage) -> Result<usize> {
        let url = storage.sign(Method::PUT, &new_key("raw"), HOUR).await?;
        storage.client().put(&url, "x").await?;
        self.issued.lock().iter().position(|id| url.expose().contains(id)).context("no issued session")
    }
}

async fn assume_role(minio: &Minio) -> Result<String> {
    let root =
        AwsCredential { key_id: Minio::ACCESS_KEY.into(), secret_key: minio.secret_key.clone(), token: None };
    let form = "Action=AssumeRole&Version=2011-06-15";
    let request =
        http::Request::post(minio.url()).header("content-type", "application/x-www-form-urlencoded");
    let mut request = request.body(form.to_owned().into())?;
    AwsAuthorizer::new(&root, "sts", "us-east-1").try_authorize(&mut request, None)?;
    let response =
        http_client()?.post(minio.url()).headers(request.headers().clone()).body(form).send().await?;
    Ok(response.error_for_status()?.text().await?)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

async fn imds_token(headers: HeaderMap) -> Answer {
    let seconds = header(&headers, "x-aws-ec2-metadata-token-ttl-seconds").and_then(|text| text.parse().ok());
    if matches!(seconds, Some(1..=21_600)) {
        Ok("imds-token".into())
    } else {
        Err((StatusCode::BAD_REQUEST, ""))
    }
}

async fn imds_role(headers: HeaderMap) -> Answer {
    let token = header(&headers, "x-aws-ec2-metadata-token");
    if token == Some("imds-token") { Ok("node-role".into()) } else { Err((StatusCode::UNAUTHORIZED, "")) }
}

async fn imds_credentials(State(aws): State<Arc<Aws>>, headers: HeaderMap) -> Answer {
    imds_role(headers).await?;
    Ok(aws.issue_json().await)
}

async fn pod_identity(State(aws): State<Arc<Aws>>, headers: HeaderMap) -> Answer {
    if aws.accepts(header(&headers, "authorization")) { Ok(aws.issue_json().await) } else { DENIED }
}

async fn web_identity(State(aws): State<Arc<Aws>>, Query(query): Query<HashMap<String, String>>) -> Answer {
    let parameter = |name| query.get(name).map(String::as_str);
    let call = ["Action", "Version", "RoleArn", "RoleSessionName"].map(parameter);
    if call != ["AssumeRoleWithWebIdentity", "2011-06-15", ROLE, "scanmill"].map(Some)
        || !aws.accepts(parameter("WebIdentityToken"))
    {
        return DENIED;
    }
    let [id, secret, token, expiry] = aws.issue().await;
    Ok(format!(
        r#"<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
          <AssumeRoleWithWebIdentityResult><Audience>sts.amazonaws.com</Audience><Credentials>
            <SessionToken>{token}</SessionToken><SecretAccessKey>{secret}</SecretAccessKey>
            <Expiration>{expiry}</Expiration><AccessKeyId>{id}</AccessKeyId>
          </Credentials></AssumeRoleWithWebIdentityResult>
        </AssumeRoleWithWebIdentityResponse>"#
    ))
}

#[tokio::test]
async fn each_source_is_asked_once_and_again_long_before_its_credentials_expire() -> Result<()> {
    let sources: [fn(&Aws, Settings) -> Settings; 4] = [
        |_, instance_profile| instance_profile,
        Aws::irsa,
        |aws, settings| Settings {
            s3_auth_type: Some("aws-irsa".into()),
            s3_aws_irsa_sts_endpoint: settings.s3_aws_sts_endpoint.clone(),
            s3_aws_sts_endpoint: None,
            ..aws.irsa(settings)
        },
        |aws, settings| Settings {
            aws_container_credentials_full_uri: settings
                .s3_aws_sts_endpoint
                .clone()
                .map(|url| url + "/v1/credentials"),
            aws_container_authorization_token_file: Some(aws.token_file()),
            ..settings
        },
    ];
    for (index, source) in sources.into_iter().enumerate() {
        let (aws, settings) = Aws::start().await?;
        let mut settings = source(&aws, settings);
        if index > 0 {
            // Only the instance profile may get anywhere through the metadata service.
            settings.aws_ec2_metadata_service_endpoint = Some(mock(Router::new()).await?);
        }
        let (storage, key) = (Storage::new(&settings)?, new_key("raw"));
        futures::future::try_join_all((0..5).map(|_| storage.sign(Method::GET, &key, HOUR))).await?;
        storage.put(&key, "result").await?;
        assert_eq!((read(&storage, &key).await?, aws.issued.lock().len()), (b"result".to_vec(), 1));

        fs::write(&aws.token, "rotated-identity-token")?;
        skip(11 * MINUTE).await;
        assert_eq!(aws.session_of(&storage).await?, 1, "source {index}");
    }
    Ok(())
}

#[tokio::test]
async fn credentials_that_are_about_to_expire_are_replaced_at_once() -> Result<()> {
    let (aws, settings) = Aws::start().await?;
    *aws.lifetime.lock() = MINUTE;
    let storage = Storage::new(&settings)?;
    let first = aws.session_of(&storage).await?;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert!(aws.session_of(&storage).await? > first);
    Ok(())
}

#[tokio::test]
async fn good_credentials_stay_in_use_while_new_ones_are_denied() -> Result<()> {
    let (aws, settings) = Aws::start().await?;
    let storage = Storage::new(&aws.irsa(settings))?;
    assert_eq!(aws.session_of(&storage).await?, 0);
    for (denying, pause, session) in [(true, 11 * MINUTE, 0), (false, MINUTE, 1)] {
        *aws.denying.lock() = denying;
        skip(pause).await;
        assert_eq!(aws.session_of(&storage).await?, session);
    }
    Ok(())
}

#[tokio::test]
async fn a_failure_to_get_credentials_names_its_cause_and_not_the_token() -> Result<()> {
    let (aws, settings) = Aws::start().await?;
    *aws.denying.lock() = true;
    let down = Some(format!("http://{}", free_address(Ipv4Addr::LOCALHOST)?));
    for (s3_aws_sts_endpoint, words) in
        [(settings.s3_aws_sts_endpoint.clone(), "AccessDenied"), (down, "refused")]
    {
        let storage = Storage::new(&Settings { s3_aws_sts_endpoint, ..aws.irsa(settings.clone()) })?;
        let error = failure(storage.head(&new_key("raw")).await);
        let named = matches!(&error, Error::Credentials(cause) if cause.contains(words) && !cause.contains("identity-token"));
        assert!(named, "{error}");
    }
    assert_eq!(aws.issued.lock().len(), 0, "it must not fall back to the node's role");
    Ok(())
}

#[tokio::test]
async fn the_key_auth_type_takes_aws_variables_and_never_asks_for_a_role() -> Result<()> {
    let (aws, settings) = Aws::start().await?;
    let settings = Settings { s3_auth_type: None, ..aws.irsa(settings) };
    assert_eq!(Storage::new(&settings).err().context("accepted")?.name, "MINIO_ACCESS_KEY");

    let [aws_access_key_id, aws_secret_access_key, aws_session_token, _] =
        aws.issue().await.map(|it| Some(it.into()));
    let storage =
        Storage::new(&Settings { aws_access_key_id, aws_secret_access_key, aws_session_token, ..settings })?;
    assert_eq!((aws.session_of(&storage).await?, aws.issued.lock().len()), (0, 1));
    Ok(())
}
