//! Where a Scan's files are, and whether a Scan that says it came from a backup may have them.
//!
//! Tenants write annotations and their pods write status, so neither is proof. They only say where to look for a
//! [`Record`], which the operator wrote beside the files.

use kube::ResourceExt;
use scanmill_api::{Scan, ScanStatus, StringMap, labels};
use serde::{Deserialize, Serialize};

/// The fields of a Scan that the key template names and that can be edited.
#[derive(Clone, Debug, Default)]
pub struct KeyFields {
    pub scan_type: bool,
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
}

/// What a Scan's keys were made of when it started. It is stored in an annotation, so field names must stay.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Home {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scan_type: Option<String>,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// The schedule or the parent that started it. A backup does not keep that link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// Whose files a Scan points to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Own,
    /// Its annotation or status was copied from a Scan that it cannot be.
    Copied,
    /// It may be the Scan of this home, made again from a backup.
    Claimed(Box<Home>),
}

/// How a Scan ended. It is stored, so field names must stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub status: ScanStatus,
}

/// A Scan, with a home whose files it is known to own.
pub struct Place<'a> {
    pub scan: &'a Scan,
    home: Home,
}

impl Home {
    /// For a Scan that starts now.
    pub fn new(scan: &Scan, fields: &KeyFields) -> Self {
        let named = |all: &StringMap, names: &[String]| {
            names.iter().filter_map(|name| Some((name.clone(), all.get(name)?.clone()))).collect()
        };
        let mut owners = scan.owner_references().iter();
        let owner = owners.find(|owner| ["Scan", "ScheduledScan"].contains(&owner.kind.as_str()));
        Self {
            scan_type: fields.scan_type.then(|| scan.spec.scan_type.clone()),
            labels: named(scan.labels(), &fields.labels),
            annotations: named(scan.annotations(), &fields.annotations),
            owner: owner.map(|it| Owner {
                kind: it.kind.clone(),
                name: it.name.clone(),
                uid: it.uid.clone(),
            }),
            ..Self::bare(scan, scan.uid_str())
        }
    }

    /// What the Scan's annotation says.
    pub fn noted(scan: &Scan) -> Option<Self> {
        serde_json::from_str(scan.annotations().get(labels::FILES)?).ok()
    }

    /// The same, if it was written for this very object.
    pub fn own(scan: &Scan) -> Option<Self> {
        Self::noted(scan).filter(|home| home.uid == scan.uid_str())
    }

    /// Without an annotation, keys go by the fields as they are now.
    fn unnoted(scan: &Scan, uid: &str) -> Self {
        Self {
            labels: scan.labels().clone(),
            annotations: scan.annotations().clone(),
            ..Self::bare(scan, uid)
        }
    }

    fn bare(scan: &Scan, uid: &str) -> Self {
        Self {
            namespace: scan.namespace_name().into(),
            name: scan.name().into(),
            uid: uid.into(),
            ..Self::default()
        }
    }
}

impl Origin {
    pub fn of(scan: &Scan) -> Self {
        let (uid, filed_under) =
            (scan.uid_str(), scan.status.as_ref().and_then(|it| it.files_uid.as_deref()));
        match (Home::noted(scan), filed_under) {
            (_, Some(filed_under)) if filed_under == uid => Self::Own,
            (None, None) => Self::Own,
            (Some(home), None) if home.uid == uid => Self::Own,
            (None, Some(filed_under)) => Self::Claimed(Home::unnoted(scan, filed_under).into()),
            (Some(home), _) => {
                let is_namesake = (&*home.namespace, &*home.name) == (scan.namespace_name(), scan.name());
                if is_namesake && home.uid != uid { Self::Claimed(home.into()) } else { Self::Copied }
            }
        }
    }
}

/// The owner that a Scan from a backup has lost.
pub fn lost_owner(scan: &Scan) -> Option<Owner> {
    let Origin::Claimed(home) = Origin::of(scan) else { return None };
    home.owner.filter(|owner| scan.owner_references().iter().all(|present| present.uid == owner.uid))
}

impl Record {
    pub fn of(scan: &Scan) -> Self {
        let Home { namespace, name, uid, .. } = Home::bare(scan, scan.uid_str());
        let status = ScanStatus { files_uid: Some(uid.clone()), ..scan.status.clone().unwrap_or_default() };
        Self { namespace, name, uid, status: status.without_links() }
    }
}

impl<'a> Place<'a> {
    /// The files under the Scan's own UID. Of its annotation it trusts only what the Scan's labels could say too.
    pub fn own(scan: &'a Scan) -> Self {
        let home = Home::own(scan).unwrap_or_else(|| Home::unnoted(scan, scan.uid_str()));
        Self {
            scan,
            home: Home { namespace: scan.namespace_name().into(), name: scan.name().into(), ..home },
        }
    }

    /// The files of the `claimed` home, if the record that is stored there is this Scan's.
    pub fn restored(scan: &'a Scan, claimed: &Home, record: &Record) -> Option<Self> {
        let is_vouched_for = (&*record.namespace, &*record.name, &record.uid)
            == (scan.namespace_name(), scan.name(), &claimed.uid);
        is_vouched_for.then(|| Self { scan, home: claimed.clone() })
    }

    pub fn home(&self) -> &Home {
        &self.home
    }
}
