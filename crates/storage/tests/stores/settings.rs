//! Settings as an operator's environment gives them. Nothing here sends a request.

use clap::{Args, Command, FromArgMatches};
use scanmill_storage::{ScanFields, Settings, Storage, store};
use scanmill_transfer::Method;

use crate::backends::HOUR;

const BUCKET: &str = "S3_ENDPOINT=127.0.0.1 S3_BUCKET=scans MINIO_ACCESS_KEY=id MINIO_SECRET_KEY=hush";

/// Reads `NAME=value` pairs, of which the last wins, in place of the real environment.
fn from_env(variables: &str) -> Settings {
    let command = Settings::augment_args(Command::new("operator")).args_override_self(true);
    let flags = variables.split(' ').filter_map(|pair| pair.split_once('=')).map(|(name, value)| {
        let argument =
            command.get_arguments().find(|argument| argument.get_env().is_some_and(|env| env == name));
        format!("--{}={value}", argument.unwrap().get_long().unwrap())
    });
    let flags: Vec<_> = flags.collect();
    let command = command.mut_args(|argument| argument.env(None)).no_binary_name(true);
    Settings::from_arg_matches(&command.get_matches_from(flags)).unwrap()
}

#[test]
fn a_bad_or_missing_setting_is_refused_by_name() {
    let irsa = "S3_AUTH_TYPE=aws-irsa AWS_WEB_IDENTITY_TOKEN_FILE=/dev/null";
    for (change, name) in [
        ("S3_ENDPOINT=", "S3_ENDPOINT"),
        ("S3_ENDPOINT=127.0.0.1/scans", "S3_ENDPOINT"),
        ("S3_ENDPOINT=ftp://127.0.0.1", "S3_ENDPOINT"),
        ("S3_ENDPOINT=id:hush@127.0.0.1", "S3_ENDPOINT"),
        ("SCANMILL_STORE_URL=http://127.0.0.1", "S3_ENDPOINT"),
        ("S3_PORT=nine", "S3_PORT"),
        ("S3_PORT=9000 S3_ENDPOINT=127.0.0.1:9001", "S3_PORT"),
        ("S3_BUCKET=", "S3_BUCKET"),
        ("S3_BUCKET=scans/team", "S3_BUCKET"),
        ("S3_USE_SSL=maybe", "S3_USE_SSL"),
        ("S3_USE_SSL=true S3_ENDPOINT=http://127.0.0.1", "S3_USE_SSL"),
        ("S3_REGION=eu/west", "S3_REGION"),
        ("S3_URL_TEMPLATE={{.Filename}}", "S3_URL_TEMPLATE"),
        ("S3_AUTH_TYPE=iam", "S3_AUTH_TYPE"),
        ("MINIO_ACCESS_KEY=", "MINIO_ACCESS_KEY"),
        ("MINIO_SECRET_KEY=", "MINIO_SECRET_KEY"),
        ("S3_AUTH_TYPE=aws-irsa", "AWS_WEB_IDENTITY_TOKEN_FILE"),
        (irsa, "AWS_ROLE_ARN"),
        (&format!("{irsa}/missing AWS_ROLE_ARN=role"), "AWS_WEB_IDENTITY_TOKEN_FILE"),
        (&format!("{irsa} AWS_ROLE_ARN=role S3_AWS_STS_ENDPOINT=http://sts.invalid"), "S3_AWS_STS_ENDPOINT"),
        (
            "S3_ENDPOINT= SCANMILL_STORE_URL=127.0.0.1:9000 SCANMILL_STORE_KEY=0123456789abcdef",
            "SCANMILL_STORE_URL",
        ),
        ("S3_ENDPOINT= SCANMILL_STORE_URL=http://127.0.0.1 SCANMILL_STORE_KEY=hush", "SCANMILL_STORE_KEY"),
    ] {
        let error = Storage::new(&from_env(&format!("{BUCKET} {change}"))).err();
        assert_eq!(error.as_ref().map(|error| error.name), Some(name), "{change}");
        assert!(!format!("{error:?}").contains("hush"));
    }
}

#[tokio::test]
async fn the_settings_decide_where_a_file_goes() {
    for (change, expected) in [
        ("S3_PORT= S3_USE_SSL= S3_AUTH_TYPE= S3_URL_TEMPLATE=", "https://127.0.0.1/scans/scan-u1/raw?"),
        ("S3_PORT=9000 S3_USE_SSL=False", "http://127.0.0.1:9000/scans/scan-u1/raw?"),
        ("S3_URL_TEMPLATE=a/{{.Scan.UID}}-{{.Filename}}", "https://127.0.0.1/scans/a/u1-raw?"),
        (
            "S3_ENDPOINT= SCANMILL_STORE_URL=http://127.0.0.1/proxy/ SCANMILL_STORE_KEY=0123456789abcdef",
            "http://127.0.0.1/proxy/files/scan-u1/raw?",
        ),
    ] {
        let storage = Storage::new(&from_env(&format!("{BUCKET} S3_REGION=test {change}"))).unwrap();
        let key = storage.key(&ScanFields { uid: "u1", ..ScanFields::default() }, "raw").unwrap();
        let url = storage.sign(Method::GET, &key, HOUR).await.unwrap();
        assert!(url.expose().starts_with(expected), "{}", url.expose());
    }
}

#[test]
fn secrets_stay_out_of_debug_output_and_help() {
    let secrets = ["SCANMILL_STORE_KEY", "MINIO_SECRET_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let settings = from_env(&secrets.map(|name| format!("{name}=hush")).join(" "));
    assert!(!format!("{settings:?}").contains("hush"));

    let command = store::Settings::augment_args(Settings::augment_args(Command::new("scanmill")));
    for argument in command.get_arguments() {
        let is_secret = secrets.iter().any(|name| argument.get_env().is_some_and(|env| env == *name));
        assert!(
            !is_secret || argument.is_hide_set() || argument.is_hide_env_values_set(),
            "{}",
            argument.get_id()
        );
    }
}
