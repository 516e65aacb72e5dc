"""An identity provider's side of SCIM."""

USER = "urn:ietf:params:scim:schemas:core:2.0:User"
PATCH = "urn:ietf:params:scim:api:messages:2.0:PatchOp"


class Provider:
    def __init__(self, admin):
        self.site, self.token = admin.site, admin.api("POST", "organisation/scim-token/")["token"]

    @property
    def headers(self):
        return {"authorization": f"Bearer {self.token}", "content-type": "application/scim+json"}

    def send(self, method, path, body=None, **query):
        return self.site.http.request(method, f"/scim/v2/{path}", json=body, params=query, headers=self.headers)

    def post(self, user_name, **attributes):
        return self.send("POST", "Users", {"schemas": [USER], "userName": user_name, **attributes})

    def create(self, user_name, **attributes):
        response = self.post(user_name, **attributes)
        assert response.status_code == 201, response.text
        return response.json()

    def find(self, filter):
        response = self.send("GET", "Users", filter=filter)
        assert response.status_code == 200, response.text
        return response.json().get("Resources", [])

    def user(self, user_name):
        (found,) = self.find(f'userName eq "{user_name}"')
        return found

    def patch(self, user, *operations):
        return self.send("PATCH", f"Users/{user['id']}", {"schemas": [PATCH], "Operations": operations})

    def replace(self, user, **value):
        """As Okta does, with no path."""
        return self.patch(user, {"op": "replace", "value": value})

    def put(self, user, **changes):
        return self.send("PUT", f"Users/{user['id']}", user | changes)
