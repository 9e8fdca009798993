use scanmill_api::BuiltinHook::{
    self, Defectdojo, Elasticsearch, FindingPostProcessing, GenericWebhook, Notification, UpdateField,
};
use scanmill_steps::{Callout, Host, config_files, supports};

use crate::settings;

#[test]
fn settings_that_are_not_known_yet_are_no_objection() {
    for hook in BuiltinHook::ALL {
        assert_eq!(supports(hook, &settings(&[]), ["/home/app/config"]), Ok(()));
    }
}

#[test]
fn what_only_the_image_can_do_is_refused_by_name() {
    let urgent = r#"[{"matches": {"anyOf": []}, "override": {"severity": "urgent"}}]"#;
    let cases: [(_, &[_], _); 9] = [
        (Defectdojo, &[("JAVA_TOOL_OPTIONS", "-Dhttps.proxyHost=proxy")], "JAVA_TOOL_OPTIONS"),
        (Elasticsearch, &[("ELASTICSEARCH_INDEX_SUFFIX", "yyyy-MMM")], r#"token "MMM""#),
        (Elasticsearch, &[("ELASTICSEARCH_INDEX_APPEND_NAMESPACE", "false")], "false as true"),
        (Notification, &[("NOTIFICATION_CHANNELS", "[{type: trello}]")], r#"channel type "trello""#),
        (Notification, &[("NOTIFICATION_CHANNELS", "[{type: slack, template: mine}]")], r#"template "mine""#),
        (
            Notification,
            &[("SMTP_CONFIG", "smtp://mail.test?tls.rejectUnauthorized=false")],
            "tls.rejectUnauthorized",
        ),
        (GenericWebhook, &[("NODE_TLS_REJECT_UNAUTHORIZED", "0")], "NODE_TLS_REJECT_UNAUTHORIZED"),
        (UpdateField, &[("ATTRIBUTE_NAME", "references[0].type"), ("ATTRIBUTE_VALUE", "x")], "brackets"),
        (FindingPostProcessing, &[("RULES", urgent)], "urgent"),
    ];
    for (hook, env, expected) in cases {
        let error = supports(hook, &settings(env), []).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_mounted_java_trust_store_needs_the_image() {
    let error = supports(Defectdojo, &settings(&[]), ["/etc/ssl/certs/java/cacerts"]).unwrap_err();
    assert!(error.to_string().contains("a Java trust store"), "{error}");
}

#[test]
fn mounted_templates_are_refused_even_under_a_stock_name() {
    let template = config_files(Notification).pop().unwrap();
    let mut settings = settings(&[("NOTIFICATION_CHANNELS", "[]")]);
    let by_mount = supports(Notification, &settings, template.parent().unwrap().to_str()).err();
    settings.files.insert(template, "{{ scan }}".into());
    let by_file =
        Callout::new(scanmill_api::CallOutHook::Notification, "tell", &settings, Host::Tenant).err();
    for error in [by_mount, by_file] {
        assert!(error.unwrap().to_string().contains("custom Nunjucks templates"));
    }
}
