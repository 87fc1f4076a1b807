@echo off
rem As `run` does, for Windows, where the client starts an MCP server with no shell.
setlocal
set "python=python"
if exist "%APPDATA%\uv\tools\mempalace\Scripts\python.exe" set "python=%APPDATA%\uv\tools\mempalace\Scripts\python.exe"
if exist "%USERPROFILE%\pipx\venvs\mempalace\Scripts\python.exe" set "python=%USERPROFILE%\pipx\venvs\mempalace\Scripts\python.exe"
if exist "%~dp0..\..\.venv\Scripts\python.exe" set "python=%~dp0..\..\.venv\Scripts\python.exe"
set NoDefaultCurrentDirectoryInExePath=1
"%python%" -E "%~dp0start.py" %*
