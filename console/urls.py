from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path

from console.discovery import modules_in
from console.management.remote import protocol, view

modules_in("console.admin")

handler400 = "console.web.outages.bad_request"
handler500 = "console.web.outages.server_error"

urlpatterns: list[URLPattern | URLResolver] = [
    *(pattern for module in modules_in("console.web.pages") for pattern in module.urlpatterns),
    path("admin/", admin.site.urls),
    path(protocol.PATH, view.Commands.as_view()),
    path("", include("console.api.urls")),
]
