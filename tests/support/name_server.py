"""A DNS server on loopback, which knows the TXT records that a test gives it."""

import socketserver
import threading

import dns.message
import dns.rcode
import dns.rrset


class NameServer(socketserver.UDPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.records, self.asked, self.is_broken = {}, [], False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, request, client_address):
        packet, connection = request
        query = dns.message.from_wire(packet)
        reply, name = dns.message.make_response(query), query.question[0].name
        self.asked.append(name.to_text(omit_final_dot=True))
        values = self.records.get(self.asked[-1])
        if self.is_broken or not values:
            reply.set_rcode(dns.rcode.SERVFAIL if self.is_broken else dns.rcode.NXDOMAIN)
        else:
            reply.answer.append(dns.rrset.from_text_list(name, 60, "IN", "TXT", [f'"{each}"' for each in values]))
        connection.sendto(reply.to_wire(), client_address)

    def publish(self, domain):
        self.records.setdefault(domain.record_name, []).append(domain.record_value)

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
