//! TLS, by libpq's `sslmode`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Roots {
    System,
    File(PathBuf),
}

/// What a URL says about TLS.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Tls {
    mode: Option<Mode>,
    roots: Option<Roots>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    withholds_certificate: bool,
    needs_tls_1_3: bool,
}

impl Tls {
    /// Takes an option of the URL, and says whether it was one of its own.
    pub fn take(&mut self, key: &str, value: &str) -> Result<bool, &'static str> {
        match (key, value) {
            ("sslmode", "disable") => self.mode = Some(Mode::Disable),
            ("sslmode", "allow" | "prefer") => self.mode = Some(Mode::Prefer),
            ("sslmode", "require") | ("requiressl", "1") | ("ssl", "true") => self.mode = Some(Mode::Require),
            ("sslmode", "verify-ca") => self.mode = Some(Mode::VerifyCa),
            ("sslmode", "verify-full") => self.mode = Some(Mode::VerifyFull),
            ("sslmode", _) => {
                return Err("`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full");
            }
            ("requiressl", "0") => {}
            ("sslcertmode", "allow" | "disable") => self.withholds_certificate = value == "disable",
            ("sslcertmode", _) => {
                return Err(
                    "drover cannot tell whether the server asked for a certificate, so `sslcertmode` must be allow or disable",
                );
            }
            ("ssl_min_protocol_version", version) => match version.to_ascii_lowercase().as_str() {
                "" | "tlsv1" | "tlsv1.1" | "tlsv1.2" => self.needs_tls_1_3 = false,
                "tlsv1.3" => self.needs_tls_1_3 = true,
                _ => return Err("`ssl_min_protocol_version` must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3"),
            },
            ("sslrootcert", "system") => self.roots = Some(Roots::System),
            ("sslrootcert", file) => self.roots = Some(Roots::File(file.into())),
            ("sslcert", file) => self.certificate = Some(file.into()),
            ("sslkey", file) => self.key = Some(file.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn check(&self) -> Result<(), &'static str> {
        // A public authority signs anybody's certificate, so only the name in it proves anything.
        if self.roots == Some(Roots::System) && self.mode() != Some(Mode::VerifyFull) {
            Err("sslrootcert=system needs sslmode=verify-full")
        } else if self.roots.is_none() && self.mode() == Some(Mode::VerifyCa) {
            Err("sslmode=verify-ca needs `sslrootcert`, the file with the authority's certificate")
        } else if self.certificate.is_some() != self.key.is_some() {
            Err("`sslcert` and `sslkey` go together")
        } else {
            Ok(())
        }
    }

    pub fn anchor(&mut self, folder: &Path) {
        let roots = if let Some(Roots::File(file)) = &mut self.roots { Some(file) } else { None };
        for file in [roots, self.certificate.as_mut(), self.key.as_mut()].into_iter().flatten() {
            *file = folder.join(&file);
        }
    }

    /// `None` leaves it to where the server is.
    pub fn mode(&self) -> Option<Mode> {
        self.mode.or((self.roots == Some(Roots::System)).then_some(Mode::VerifyFull))
    }

    pub fn checks_certificate(&self) -> bool {
        self.roots.is_some() || self.mode() == Some(Mode::VerifyFull)
    }

    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but spares every build all of AWS-LC"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let by_name = self.mode() == Some(Mode::VerifyFull);
        let trusted = match &self.roots {
            Some(Roots::File(file)) => Some(certificates("sslrootcert", file)?),
            Some(Roots::System) | None => by_name.then(|| rustls_native_certs::load_native_certs().certs),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().flatten().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let versions =
            if self.needs_tls_1_3 { &[&rustls::version::TLS13][..] } else { rustls::DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { trusted, roots, by_name, algorithms }));
        let mut config =
            match self.certificate.as_ref().zip(self.key.as_ref()).filter(|_| !self.withholds_certificate) {
                Some((certificate, key)) => {
                    let unusable =
                        |why: String| format!("`sslkey`, {}, cannot be used: {why}", key.display());
                    let secret =
                        PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(error.to_string()))?;
                    let builder =
                        builder.with_client_auth_cert(certificates("sslcert", certificate)?, secret);
                    builder.map_err(|error| unusable(error.to_string()))?
                }
                None => builder.with_no_client_auth(),
            };
        config.resumption = Resumption::disabled();
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let why = match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if !found.is_empty() => return Ok(found),
        Ok(_) => "it holds no certificate".into(),
        Err(error) => error.to_string(),
    };
    Err(format!("`{option}`, {}, cannot be used: {why}; give the path of a PEM file", file.display()))
}

/// The cause of a failed handshake, and the next step.
pub(super) fn explain(error: &rustls::Error) -> String {
    use CertificateError::{BadSignature, NotValidForName, NotValidForNameContext, Other, UnknownIssuer};
    match error {
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "the server's certificate is not for that host; use one of its subject alternative names, or sslmode=verify-ca".into()
        }
        rustls::Error::InvalidCertificate(Other(why)) if matches!(why.0.downcast_ref(), Some(webpki::Error::UnsupportedCertVersion)) => {
            "the server's certificate is of X.509 version 1; issue it again with a subject alternative name".into()
        }
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature | Other(_)) => {
            "the server's certificate is not signed by a trusted authority; set `sslrootcert` to the file with its authority's certificate".into()
        }
        _ => format!("TLS failed: {error}; check the certificates, and `sslmode`"),
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` asks for encryption alone.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    by_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        given: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(given)?;
            let all = self.algorithms.all;
            match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, all) {
                // A self-signed certificate calls itself an authority, which webpki objects to once it has
                // checked the dates. libpq takes one that is itself in the file.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                    if trusted.iter().any(|root| root.as_ref() == given.as_ref()) => {}
                verdict => verdict?,
            }
            if self.by_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
