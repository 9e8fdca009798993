//! Signing one URL. With a region and static keys, that sends no request.

use divan::Bencher;
use scanmill_storage::{MAX_URL_LIFETIME, ScanFields, Settings, Storage};
use scanmill_transfer::Method;

const KEY: &str = "a key for this benchmark only";

#[divan::bench]
fn s3(bencher: Bencher) {
    let settings = Settings {
        s3_endpoint: Some("127.0.0.1".into()),
        s3_bucket: Some("scans".into()),
        s3_region: Some("eu-west-1".into()),
        s3_access_key: Some("scanmill".into()),
        s3_secret_key: Some(KEY.into()),
        ..Settings::default()
    };
    sign(bencher, &settings);
}

#[divan::bench]
fn store(bencher: Bencher) {
    let store_url = Some("http://127.0.0.1".into());
    sign(bencher, &Settings { store_url, store_key: Some(KEY.into()), ..Settings::default() });
}

fn sign(bencher: Bencher, settings: &Settings) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let storage = Storage::new(settings).expect("valid settings");
    let scan = ScanFields {
        uid: "0b5e8a52-3c1d-4f6e-9a70-2d4c6e8f0a1b",
        namespace: "team",
        name: "shop",
        scan_type: "nmap",
        labels: None,
        annotations: None,
    };
    let key = storage.key(&scan, "findings.json").expect("a valid key");
    let sign = || runtime.block_on(storage.sign(Method::GET, &key, MAX_URL_LIFETIME)).expect("a URL");
    bencher.counter(1usize).bench_local(sign);
}
