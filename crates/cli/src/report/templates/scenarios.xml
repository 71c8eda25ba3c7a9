<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="elsewhen">
{%- for suite in cases|groupby("feature") %}
  <testsuite name="{{ suite.grouper }}" tests="{{ suite.list|length }}" failures="{{ suite.list|selectattr("status", "eq", "failed")|list|length }}" errors="{{ suite.list|selectattr("status", "eq", "pending")|list|length }}" skipped="{{ suite.list|selectattr("status", "eq", "skipped")|list|length }}">
{%- for case in suite.list %}
    <testcase classname="{{ case.feature }}" name="{{ case.name }}" file="{{ case.file }}" time="{{ case.seconds|round(3) }}">
{%- if case.status == "failed" %}
      <failure message="{{ case.lines[0] }}">{% for line in case.lines %}{{ line }}
{% endfor %}</failure>
{%- elif case.status == "pending" %}
      <error type="NoVerdict" message="{{ case.lines[0] }}"/>
{%- elif case.status == "skipped" %}
      <skipped message="{{ case.lines[0] }}"/>
{%- endif %}
    </testcase>
{%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
