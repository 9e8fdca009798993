use serde_json::json;

use super::assert_fixture_gives;
use crate::parse;

#[test]
fn git_repo_scanner_keeps_every_attribute() {
    let attributes = json!({"archived": false, "a \"quoted\" name": 1});
    let expected =
        json!([{"name": "GitLab Repo", "location": "https://code.test/team/shop", "attributes": attributes}]);
    assert_fixture_gives("git-repo-scanner-json", &expected);
}

#[test]
fn git_repo_scanner_writes_null_when_no_repository_matches() {
    assert_eq!(parse("git-repo-scanner-json", "null").len(), 0);
}
