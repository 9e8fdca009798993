//! The accounts that a Scan's pods run under, one of each kind in every namespace that needs it.

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Account {
    Lurker,
    Parser,
    Hook,
}

impl Account {
    pub const ALL: [Self; 3] = [Self::Lurker, Self::Parser, Self::Hook];

    /// Also the name of its Role and RoleBinding.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lurker => "lurker",
            Self::Parser => "parser",
            Self::Hook => "scan-completion-hook",
        }
    }

    pub fn service_account(self, namespace: &str) -> ServiceAccount {
        ServiceAccount { metadata: self.metadata(namespace), ..Default::default() }
    }

    pub fn role(self, namespace: &str) -> Role {
        const SCANS: &str = "execution.securecodebox.io";
        let rule = |group: &str, resource: &str, verbs: &[&str]| PolicyRule {
            api_groups: Some(vec![group.into()]),
            resources: Some(vec![resource.into()]),
            verbs: verbs.iter().map(|&verb| verb.into()).collect(),
            ..Default::default()
        };
        let scan = || vec![rule(SCANS, "scans", &["get"]), rule(SCANS, "scans/status", &["get", "patch"])];
        let rules = match self {
            Self::Lurker => vec![rule("", "pods", &["get"])],
            Self::Parser => [scan(), vec![rule(SCANS, "parsedefinitions", &["get"])]].concat(),
            Self::Hook => scan(),
        };
        Role { metadata: self.metadata(namespace), rules: Some(rules) }
    }

    pub fn role_binding(self, namespace: &str) -> RoleBinding {
        RoleBinding {
            metadata: self.metadata(namespace),
            role_ref: RoleRef {
                api_group: Some("rbac.authorization.k8s.io".into()),
                kind: "Role".into(),
                name: self.name().into(),
            },
            subjects: Some(vec![Subject {
                kind: "ServiceAccount".into(),
                name: self.name().into(),
                namespace: Some(namespace.into()),
                api_group: None,
            }]),
        }
    }

    fn metadata(self, namespace: &str) -> ObjectMeta {
        ObjectMeta { name: Some(self.name().into()), namespace: Some(namespace.into()), ..Default::default() }
    }
}
