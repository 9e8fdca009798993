//! A `multipart/form-data` body that streams its one file.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::StreamExt;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use ring::rand::{SystemRandom, generate};
use scanmill_transfer::Body;

use crate::callout::retry::Setback;

pub(super) struct Form {
    boundary: String,
    parts: [Body; 3],
}

impl Form {
    pub fn new(fields: &[(&str, &str)], file_name: &str, file: Body) -> Result<Self, Setback> {
        // A report or an annotation that held the boundary could add fields, such as another tenant's test.
        let random = generate::<[u8; 24]>(&SystemRandom::new());
        let random = random.map_err(|_| Setback::passing("the system gives no random numbers"))?;
        let boundary = BASE64_URL_SAFE_NO_PAD.encode(random.expose());
        let start = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
        let fields = fields.iter().map(|(name, value)| format!("{start}\"{name}\"\r\n\r\n{value}\r\n"));
        let head: String =
            fields.chain([format!("{start}\"file\"; filename=\"{file_name}\"\r\n\r\n")]).collect();
        Ok(Self { parts: [head.into(), file, format!("\r\n--{boundary}--\r\n").into()], boundary })
    }

    pub fn attach(self, request: RequestBuilder) -> RequestBuilder {
        request
            .header(CONTENT_TYPE, format!("multipart/form-data; boundary={}", self.boundary))
            .header(CONTENT_LENGTH, self.parts.iter().map(Body::size).sum::<u64>())
            .body(reqwest::Body::wrap_stream(futures::stream::iter(self.parts).flat_map(Body::chunks)))
    }
}
