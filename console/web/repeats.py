"""A form that is sent twice, by a double click or a reload, acts once and gets its first answer again.

Django masks the CSRF token afresh for each page that it draws. So the token tells a repeat from a new request with the
same values, and no form needs anything more, in Django admin either.
"""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django.contrib.messages.storage.cookie import CookieStorage
from django.core.files.uploadedfile import UploadedFile
from django.db import DatabaseError, IntegrityError, transaction
from django.db.models import Max
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac

from console.history.expiry import IDEMPOTENCY_KEYS_KEPT_FOR
from console.models.history import ACCESS_ACTIONS, AuditEntry
from console.models.tokens import IdempotentRequest
from console.web.access import user_of
from console.web.envelopes import Envelope

LONGEST_WAIT = timedelta(seconds=45)
LOOK_SECONDS = 0.1
# A page that answers a form may show a secret, such as a new token.
PAGE_SHOWN_AGAIN_FOR = timedelta(minutes=10)
CUT_SHORT = "This form was sent before, and that request is still running or was cut short. Look at its effect first."
DONE = "This form was sent before, and did its work then. It was not done again."


class _Submission:
    def __init__(self, request: HttpRequest, page_token: str) -> None:
        self.request, self.user = request, user_of(request)
        files = [(name, _digest_of_upload(each)) for name, uploads in request.FILES.lists() for each in uploads]
        sent = json.dumps([request.get_full_path(), sorted(request.POST.lists()), files])
        self.key = "form-" + salted_hmac("form", sent, algorithm="sha256").hexdigest()
        self.page = salted_hmac("page", page_token, algorithm="sha256").hexdigest()
        # Without the page's token, which only the browser has, a stored answer cannot be read.
        self.envelope = Envelope(request, f"answer {page_token}")
        self.claims = IdempotentRequest.objects.filter(user=self.user.pk, key=self.key)
        self.audited_before = 0

    def claim(self) -> HttpResponse | None:
        """Take the right to act and return None, or wait for the request that has it and return its answer."""
        while True:
            first = self.claims.first()
            if first is None:
                with suppress(IntegrityError), transaction.atomic():
                    self.audited_before = AuditEntry.objects.aggregate(last=Max("pk"))["last"] or 0
                    IdempotentRequest.objects.create(user=self.user, key=self.key, fingerprint=self.page)
                    return None
                if not self.claims.exists():
                    return self._refusal(CUT_SHORT)
            elif first.status is not None:
                return self._repeat(first.status, str(first.reply))
            elif abs(timezone.now() - first.at) > LONGEST_WAIT:
                return self._refusal(CUT_SHORT)
            else:
                time.sleep(LOOK_SECONDS)

    def finish(self, response: HttpResponse) -> None:
        """Keep the answer if the request acted. One that only showed something, such as a test, may run again."""
        redirects = response.status_code in (302, 303)
        audited = AuditEntry.objects.filter(pk__gt=self.audited_before, actor=self.user.username)
        if not (redirects or audited.exclude(action__in=ACCESS_ACTIONS).exists()):
            self.claims.delete()
        elif response.status_code < 500:
            told = response.cookies.get(CookieStorage.cookie_name)
            answer = [dict(response.headers), "" if redirects else response.text, told.value if told else ""]
            self.claims.update(status=response.status_code, reply=self.envelope.close(json.dumps(answer)))
            # Pause, Resume and Pause again from one page are three requests.
            earlier = IdempotentRequest.objects.filter(user=self.user.pk, fingerprint=self.page, status__isnull=False)
            earlier.exclude(key=self.key).delete()

    def _repeat(self, status: int, reply: str) -> HttpResponse:
        kept = self.envelope.open(reply, IDEMPOTENCY_KEYS_KEPT_FOR if status in (302, 303) else PAGE_SHOWN_AGAIN_FOR)
        if kept is None:
            return self._refusal(DONE)
        headers, body, told = json.loads(kept)
        response = (
            HttpResponseRedirect(headers["Location"], status=status)
            if "Location" in headers
            else HttpResponse(body, status=status, headers=headers)
        )
        if told:
            response.set_cookie(
                CookieStorage.cookie_name, told, httponly=True, samesite="Lax", secure=self.request.is_secure()
            )
        return response

    def _refusal(self, message: str) -> HttpResponse:
        response = render(self.request, "refused.html", {"message": message, "title": "Already sent"}, status=409)
        add_never_cache_headers(response)
        return response


def _digest_of_upload(upload: "UploadedFile[bytes]") -> str:
    digest = hashlib.sha256()
    for chunk in upload.chunks():
        digest.update(chunk)
    upload.seek(0)
    return digest.hexdigest()


class RepeatMiddleware:
    """It stands after the checks of the login and the CSRF token, and outside the middleware that stores messages."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if submission := getattr(request, "_submission", None):
            # The work is done, and the user must hear so. A repeat is then told that it may have been cut short.
            with suppress(DatabaseError):
                submission.finish(response)
        return response

    def process_view(self, request: HttpRequest, view: object, args: object, kwargs: object) -> HttpResponse | None:
        if request.method != "POST" or not getattr(view, "login_required", True):
            return None
        page_token = request.POST.get("csrfmiddlewaretoken", "")
        if len(page_token) != CSRF_TOKEN_LENGTH:
            return None
        submission = _Submission(request, page_token)
        if answer := submission.claim():
            return answer
        request._submission = submission  # type: ignore[attr-defined]
        return None
