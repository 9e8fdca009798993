//! A mock of the part of DefectDojo's API that imports use, after the serializers and filters of its
//! release 3.2. It keeps the files that it is sent, and parses none.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::routing::any;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

type Fields = BTreeMap<String, String>;
type Answer = (StatusCode, Value);

pub struct MockDefectDojo {
    pub url: String,
    records: Arc<Mutex<Records>>,
    _server: JoinSet<std::io::Result<()>>,
}

/// A call of `import-scan` or `reimport-scan`.
#[derive(Clone, Debug)]
pub struct Upload {
    pub test: Value,
    pub fields: Fields,
    pub file_name: String,
    pub file: String,
    /// Whether the real server would close the test's findings that the file lacks.
    pub closes: bool,
}

#[derive(Default)]
struct Records {
    objects: BTreeMap<String, Vec<Value>>,
    uploads: Vec<Upload>,
    spoiled_import: Option<StatusCode>,
}

impl MockDefectDojo {
    pub const API_KEY: &str = "s3cret-key";

    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/dojo", listener.local_addr()?);
        let mut records = Records::default();
        records.insert("product_types", json!({"name": "Research and Development"}));
        let records = Arc::new(Mutex::new(records));
        let routes = Router::new().route("/dojo/api/v2/{kind}/", any(serve));
        let routes = routes.layer(DefaultBodyLimit::disable()).with_state(records.clone());
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, records, _server: server })
    }

    /// `kind` is as in the API's paths, such as `products`.
    pub fn objects(&self, kind: &str) -> Vec<Value> {
        lock(&self.records).all(kind).to_vec()
    }

    pub fn uploads(&self) -> Vec<Upload> {
        lock(&self.records).uploads.clone()
    }

    /// Carries out the next import, but answers it as a failing proxy would.
    pub fn spoil_next_answer(&self, status: u16) -> Result<()> {
        lock(&self.records).spoiled_import = Some(status.try_into()?);
        Ok(())
    }
}

fn lock(records: &Mutex<Records>) -> MutexGuard<'_, Records> {
    records.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn serve(
    State(records): State<Arc<Mutex<Records>>>,
    Path(kind): Path<String>,
    Query(filters): Query<Fields>,
    method: Method,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let mut records = lock(&records);
    let (status, answer) = if header("authorization") != format!("Token {}", MockDefectDojo::API_KEY) {
        (StatusCode::FORBIDDEN, json!({"detail": "Invalid token."}))
    } else if method == Method::GET {
        records.list(&kind, &filters)
    } else if let Some(boundary) = header("content-type").strip_prefix("multipart/form-data; boundary=") {
        records.import(&kind, read_form(&body, boundary))
    } else {
        records.create(&kind, serde_json::from_str(&body).unwrap_or_default())
    };
    (status, Json(answer))
}

impl Records {
    fn all(&self, kind: &str) -> &[Value] {
        self.objects.get(kind).map_or(&[], Vec::as_slice)
    }

    fn insert(&mut self, kind: &str, mut object: Value) -> Value {
        object["id"] = json!(self.all(kind).len() + 1);
        self.objects.entry(kind.into()).or_default().push(object.clone());
        object
    }

    fn list(&self, kind: &str, filters: &Fields) -> Answer {
        let matches = |object: &&Value| {
            filters.iter().all(|(filter, wanted)| match filter.as_str() {
                "limit" => true,
                "name_exact" => text(&object["name"]).eq_ignore_ascii_case(wanted),
                field => text(&object[field]) == *wanted,
            })
        };
        (StatusCode::OK, json!({"results": self.all(kind).iter().filter(matches).collect::<Vec<_>>()}))
    }

    fn create(&mut self, kind: &str, object: Value) -> Answer {
        let (required, has_unique_name): (&[_], _) = match kind {
            "product_types" => (&["name"], true),
            "products" => (&["name", "description", "prod_type"], true),
            "engagements" => (&["product", "target_start", "target_end"], false),
            _ => return (StatusCode::NOT_FOUND, Value::Null),
        };
        if let Some(field) = required.iter().find(|field| text(&object[**field]).is_empty()) {
            return refusal(field, "This field is required.");
        }
        if has_unique_name && self.all(kind).iter().any(|other| other["name"] == object["name"]) {
            return refusal("name", "An object with this name already exists.");
        }
        let mut tags = object["tags"].as_array().into_iter().flatten().map(text);
        if let Some(tag) = tags.find(|tag| tag.contains([' ', ',', '\'', '"'])) {
            return refusal("tags", &format!("Invalid tag: '{tag}'."));
        }
        (StatusCode::CREATED, self.insert(kind, object))
    }

    fn import(&mut self, action: &str, mut upload: Upload) -> Answer {
        let field = |name| upload.fields.get(name).map(String::as_str);
        let (kind, parent, closes_by_default) = match action {
            "import-scan" => ("engagements", "engagement", false),
            "reimport-scan" => ("tests", "test", true),
            _ => return (StatusCode::NOT_FOUND, Value::Null),
        };
        let Some(found) = self.all(kind).iter().find(|it| Some(&*text(&it["id"])) == field(parent)).cloned()
        else {
            return refusal(parent, "Invalid pk - object does not exist.");
        };
        upload.test = if parent == "test" {
            found
        } else {
            let [title, scan_type, tag] = ["test_title", "scan_type", "tags"].map(field);
            self.insert("tests", json!({"engagement": found["id"], "title": title, "scan_type": scan_type, "tags": tag.as_slice()}))
        };
        let mut tests = self.objects.get_mut("tests").into_iter().flatten();
        if let Some(test) = tests.find(|it| it["id"] == upload.test["id"]) {
            test["build_id"] = json!(field("build_id"));
        }
        upload.closes = field("close_old_findings").map_or(closes_by_default, |it| it == "true");
        let answer = json!({"test": upload.test["id"]});
        self.uploads.push(upload);
        (self.spoiled_import.take().unwrap_or(StatusCode::CREATED), answer)
    }
}

fn read_form(body: &str, boundary: &str) -> Upload {
    let (mut fields, mut file_name) = (Fields::new(), String::new());
    for part in body.split(&format!("--{boundary}")) {
        let Some((head, value)) = part.split_once("\r\n\r\n") else { continue };
        let mut quoted = head.split('"').skip(1).step_by(2).map(str::to_owned);
        let value = value.strip_suffix("\r\n").unwrap_or(value);
        fields.insert(quoted.next().unwrap_or_default(), value.into());
        file_name.extend(quoted.next());
    }
    let file = fields.remove("file").unwrap_or_default();
    Upload { test: Value::Null, fields, file_name, file, closes: false }
}

fn refusal(field: &str, message: &str) -> Answer {
    (StatusCode::BAD_REQUEST, json!({field: [message], "message": message}))
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
