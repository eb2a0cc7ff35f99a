"""Secrets beside a flow, and the certificates that they name."""

import ssl

import trustme


def write_secret(folder, key, **properties):
    (folder / "secrets").mkdir(exist_ok=True)
    (folder / "secrets" / f"{key}.properties").write_text("".join(f"{n}={v}\n" for n, v in properties.items()))


class Authority:
    """A certificate authority, with PEM files in `folder`: its own, and one that it signed for 127.0.0.1."""

    def __init__(self, folder, name="test"):
        self._authority = trustme.CA()
        self.ca_file, self.certificate_file = folder / f"{name}-ca.pem", folder / f"{name}.pem"
        self._authority.cert_pem.write_to_path(self.ca_file)
        self._authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.certificate_file)

    def client(self, *, with_certificate=False):
        context = ssl.create_default_context(cafile=self.ca_file)
        if with_certificate:
            context.load_cert_chain(self.certificate_file)
        return context

    def server(self, *, demands_certificate=False):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca_file)
        context.load_cert_chain(self.certificate_file)
        context.verify_mode = ssl.CERT_REQUIRED if demands_certificate else ssl.CERT_NONE
        return context
