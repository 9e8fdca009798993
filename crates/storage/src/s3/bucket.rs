//! Where a bucket is: its endpoint, its region and its style of address.

use object_store::aws::AmazonS3Builder;
use url::{Position, Url};

use crate::{
    Settings, SettingsError,
    settings::{base_url, given},
};

pub(super) const DEFAULT_REGION: &str = "us-east-1";
const AWS_GLOBAL_HOST: &str = "s3.amazonaws.com";

pub(super) struct Bucket {
    endpoint: Url,
    name: String,
    pub known_region: Option<String>,
    /// The guess for when the service will not tell. `AWS_REGION` is where the pod runs, and the bucket may
    /// be elsewhere.
    pub likely_region: String,
}

impl Bucket {
    pub fn new(endpoint: &str, settings: &Settings) -> Result<Self, SettingsError> {
        let endpoint = endpoint_url(endpoint, settings)?;
        let name = given(&settings.s3_bucket).ok_or_else(|| SettingsError::new("S3_BUCKET", "not set"))?;
        let region = given(&settings.s3_region).or_else(|| aws_region_in(endpoint.host_str()?));
        Ok(Self {
            name: checked_name("S3_BUCKET", name)?,
            known_region: region.map(|region| checked_name("S3_REGION", region)).transpose()?,
            likely_region: own_region(settings)?.unwrap_or_else(|| DEFAULT_REGION.into()),
            endpoint,
        })
    }

    pub fn builder(&self, region: &str) -> AmazonS3Builder {
        // With this flag the builder takes the endpoint as the bucket's whole address, in either style.
        let builder = AmazonS3Builder::new().with_virtual_hosted_style_request(true);
        builder.with_endpoint(self.address(region)).with_bucket_name(&self.name).with_region(region)
    }

    fn address(&self, region: &str) -> String {
        let (scheme, name) = (self.endpoint.scheme(), &self.name);
        let host = match &self.endpoint[Position::BeforeHost..Position::AfterPort] {
            AWS_GLOBAL_HOST if region != DEFAULT_REGION => &format!("s3.{region}.amazonaws.com"),
            host => host,
        };
        // These services want the bucket in the host name, where their certificates allow one plain label.
        let by_host =
            [".amazonaws.com", ".amazonaws.com.cn", ".aliyuncs.com"].iter().any(|end| host.ends_with(end))
                && ["s3.", "s3-", "oss-"].iter().any(|start| host.starts_with(start))
                && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        if by_host { format!("{scheme}://{name}.{host}") } else { format!("{scheme}://{host}/{name}") }
    }
}

fn endpoint_url(endpoint: &str, settings: &Settings) -> Result<Url, SettingsError> {
    let scheme = match given(&settings.s3_use_ssl).map(str::to_ascii_lowercase).as_deref() {
        None => None,
        Some("true" | "1") => Some("https"),
        Some("false" | "0") => Some("http"),
        Some(other) => {
            return Err(SettingsError::new("S3_USE_SSL", format!("{other:?} is neither true nor false")));
        }
    };
    let mut url = if endpoint.contains("://") {
        base_url("S3_ENDPOINT", endpoint)?
    } else {
        base_url("S3_ENDPOINT", &format!("{}://{endpoint}", scheme.unwrap_or("https")))?
    };
    if scheme.is_some_and(|scheme| scheme != url.scheme()) {
        return Err(SettingsError::new(
            "S3_USE_SSL",
            format!("contradicts the {}:// in S3_ENDPOINT", url.scheme()),
        ));
    }
    if url.path() != "/" {
        return Err(SettingsError::new("S3_ENDPOINT", "must not hold a path; the bucket goes in S3_BUCKET"));
    }
    if let Some(text) = given(&settings.s3_port) {
        let port = text.parse().ok().filter(|port| *port != 0);
        if port.is_some() && url.port().is_some_and(|own| Some(own) != port) {
            return Err(SettingsError::new("S3_PORT", "contradicts the port in S3_ENDPOINT"));
        }
        if port.is_none() || url.set_port(port).is_err() {
            return Err(SettingsError::new("S3_PORT", format!("{text:?} is not a port number")));
        }
    }
    Ok(url)
}

/// The region in a host such as `s3.eu-west-1.amazonaws.com` or `s3-fips.dualstack.us-east-2.amazonaws.com`.
fn aws_region_in(host: &str) -> Option<&str> {
    let service = host.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?.trim_end_matches(".vpce");
    let region = service.rsplit('.').next()?.trim_start_matches("s3-").trim_start_matches("fips-");
    let is_s3 = service.split('.').any(|label| label == "s3" || label.starts_with("s3-"));
    (is_s3 && region.matches('-').count() >= 2).then_some(region)
}

/// The region that this process runs in.
pub(super) fn own_region(settings: &Settings) -> Result<Option<String>, SettingsError> {
    let region = given(&settings.aws_region).or(given(&settings.aws_default_region));
    region.map(|region| checked_name("AWS_REGION", region)).transpose()
}

/// Whether `text` can stand in a host name or a path as it is.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'))
}

fn checked_name(setting: &'static str, text: &str) -> Result<String, SettingsError> {
    if is_name(text) {
        Ok(text.into())
    } else {
        Err(SettingsError::new(
            setting,
            format!("{text:?} must be letters and digits, with - . or _ between"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_service_is_addressed_in_the_style_it_wants() {
        for (endpoint, name, expected) in [
            ("minio.test:9000", "scans", "https://minio.test:9000/scans"),
            ("http://[::1]:9000/", "scans", "http://[::1]:9000/scans"),
            ("s3.amazonaws.com", "scans", "https://scans.s3.eu-west-1.amazonaws.com"),
            ("s3.amazonaws.com:443", "my.scans", "https://s3.eu-west-1.amazonaws.com/my.scans"),
            (
                "minio-1.eu-west-1.elb.amazonaws.com",
                "scans",
                "https://minio-1.eu-west-1.elb.amazonaws.com/scans",
            ),
            ("oss-eu-west-1.aliyuncs.com", "scans", "https://scans.oss-eu-west-1.aliyuncs.com"),
        ] {
            let settings = Settings { s3_bucket: Some(name.into()), ..Settings::default() };
            assert_eq!(Bucket::new(endpoint, &settings).unwrap().address("eu-west-1"), expected);
        }
    }

    #[test]
    fn a_regional_aws_host_names_its_region() {
        for (host, expected) in [
            ("s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("s3-us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("s3-fips.dualstack.us-east-2.amazonaws.com", Some("us-east-2")),
            ("s3.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("bucket.vpce-1a-2b.s3.eu-west-1.vpce.amazonaws.com", Some("eu-west-1")),
            ("s3.amazonaws.com", None),
            ("s3-external-1.amazonaws.com", None),
            ("minio-1.elb.eu-west-1.amazonaws.com", None),
            ("s3.eu-west-1.example.com", None),
        ] {
            assert_eq!(aws_region_in(host), expected, "{host}");
        }
    }
}
