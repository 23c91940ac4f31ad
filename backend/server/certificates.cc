#include "backend/server/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/random.h"

namespace jankbox::backend {
namespace {

template <class T>
using OpenSslOwned = std::unique_ptr<T, void (*)(T*)>;

struct Identity {
  OpenSslOwned<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  OpenSslOwned<X509> certificate{X509_new(), X509_free};
};

struct Extension {
  int id;
  std::string value;
};

Error OpenSslFailure() {
  char reason[256];
  ERR_error_string_n(ERR_get_error(), reason, sizeof reason);
  return Fail("OpenSSL cannot make a certificate: {}", static_cast<const char*>(reason));
}

bool SetRandomSerial(X509* certificate) {
  const OpenSslOwned<BIGNUM> serial(BN_new(), BN_free);
  return serial && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

bool AddExtensions(X509* certificate, X509* issuer, const std::vector<Extension>& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return std::all_of(extensions.begin(), extensions.end(), [&](const Extension& wanted) {
    const OpenSslOwned<X509_EXTENSION> extension(
        X509V3_EXT_nconf_nid(nullptr, &context, wanted.id, wanted.value.c_str()), X509_EXTENSION_free);
    return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  });
}

// `issuer` may be `subject` itself.
bool Certify(const Identity& subject, const std::string& name, const Identity& issuer,
             const std::vector<Extension>& extensions) {
  X509* certificate = subject.certificate.get();
  return subject.key && certificate != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
         SetRandomSerial(certificate) &&
         X509_time_adj_ex(X509_getm_notBefore(certificate), -2, 0, nullptr) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), 3650, 0, nullptr) != nullptr &&
         X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, X509_get_subject_name(issuer.certificate.get())) == 1 &&
         X509_set_pubkey(certificate, subject.key.get()) == 1 &&
         AddExtensions(certificate, issuer.certificate.get(), extensions) &&
         X509_sign(certificate, issuer.key.get(), EVP_sha256()) > 0;
}

template <class Write>
Result<std::string> WrittenBy(const Write& write) {
  const OpenSslOwned<BIO> memory(BIO_new(BIO_s_mem()), BIO_free_all);
  if (!memory || write(memory.get()) != 1) return OpenSslFailure();
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return std::string(bytes, size);
}

Result<std::string> CertificatePem(const Identity& identity) {
  return WrittenBy([&](BIO* out) { return PEM_write_bio_X509(out, identity.certificate.get()); });
}

Result<std::string> KeyPem(const Identity& identity) {
  return WrittenBy([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, identity.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

}  // namespace

Result<Certificates> MakeCertificates(const Address& address) {
  const Identity ca;
  const Identity server;
  // A name of its own lets a device trust two installations at once.
  if (!Certify(ca, "jankbox CA " + RandomHex(8), ca,
               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign,cRLSign"},
                {NID_subject_key_identifier, "hash"}}) ||
      !Certify(server, "jankbox server", ca,
               {{NID_basic_constraints, "critical,CA:FALSE"},
                {NID_key_usage, "critical,digitalSignature"},
                {NID_ext_key_usage, "serverAuth"},
                {NID_subject_key_identifier, "hash"},
                {NID_authority_key_identifier, "keyid"},
                {NID_subject_alt_name, (address.IsIp() ? "IP:" : "DNS:") + address.host}})) {
    return OpenSslFailure();
  }
  Certificates made;
  made.ca = JB_TRY(CertificatePem(ca));
  made.ca_der = JB_TRY(WrittenBy([&](BIO* out) { return i2d_X509_bio(out, ca.certificate.get()); }));
  made.ca_key = JB_TRY(KeyPem(ca));
  made.server = JB_TRY(CertificatePem(server));
  made.server_key = JB_TRY(KeyPem(server));
  return made;
}

}  // namespace jankbox::backend
