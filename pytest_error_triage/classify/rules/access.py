"""What a person must grant, renew, pay for or create."""

from pytest_error_triage.classify.rules.spec import RuleSpec
from pytest_error_triage.model import ErrorType

_SECRET = r"(api[ _-]?key|access[ _-]?(key|token)|auth(entication)?[ _-]token|credentials?)"
#: A bare status that is not a count, an id or part of something longer.
_BARE = (
    r"(?<![\w.:/#=$(-])(?<!order )(?<!user )(?<!item )(?<!of ){}(?![\w/%-]|[.,:]\d"
    r"| [a-z]+s\b(?<!ss))"
)

SPECS = (
    RuleSpec(
        "quota-used-up",
        ErrorType.PERMANENT,
        "quota or credit is used up",
        "Add credit or raise the quota of the account at {service}.",
        types="ServiceQuotaExceededException BudgetExceededError *SpendLimitReachedError",
        codes="insufficient_quota billing_hard_limit_reached billing_not_active"
        " insufficient_balance"
        " insufficient_user_quota BILLING_DISABLED billingNotEnabled dailyLimitExceeded Arrearage"
        " storageQuotaExceeded billing_error exceeded_current_quota_error AccountOverdueError"
        " VcpuLimitExceeded InstanceLimitExceeded accountDisabled",
        says=r"exceeded your current quota"
        r"|credit balance is too low|insufficient[ _](account )?(balance|credits?|funds|quota)"
        r"|(balance|credits?) (is |are )?(insufficient|exhausted|depleted|not enough)"
        r"|(out of|requires more|no remaining|purchase more|used all (\w+ )?) ?credits"
        r"|billing (hard limit|account|is not|has not|to be enabled|must be)|payment (is )?required"
        r"|\b(monthly|spend(ing)?|budget)( \w+){0,2} (limit|quota|cap|credits)|exceeded quota: "
        r"|quota (is |has been )?(used up|depleted)|Budget has been exceeded|API usage limits"
        r"|(trial|subscription|plan|licen[sc]e) (has |is )?(expired|ended)|over its data quota"
        r"|account (is|has been|was) (suspended|disabled|deactivated|locked|not active)"
        r"|(余额|餘額|额度|配额)(不足|已?用[尽完]|已?耗尽)|欠费|请充值|(残高|クレジット)が?不足"
        r"|(exhausted|used up|reached) (your|the|their) (\w+ ){0,2}(quota|credits|usage limit)"
        r"|RequestsPerDay|Quota exceeded for [^\n]{0,200}per day"
        r"|daily (quota|limit) (exceeded|reached)|can only afford"
        r"|(free tier|allowance)[^\n.]{0,40} exhausted|check your (plan and )?billing"
        r"|\bno (\w+ )?credits|(add|buy) (more )?credits|in good standing|\btop up\b"
        r"|please recharge"
        r"|\bhit your (usage|plan) limit"
        r"|(organization|project|workspace) has been (disabled|suspended)"
        r"|\b(run|ran) out of (\w+ )?(credits?|quota|searches|requests|calls|funds|balance)"
        r"|\b(quota|credits?|funds) (is |are )?(not enough|insufficient|too low)|not enough (quota"
        r"|credit|balance|funds)|\b(calls|requests|tokens|quota) (per|a|this|for the|…) month"
        r"|account (suspended|disabled|deactivated|in arrears)|(unpaid"
        r"|overdue) (invoice|payment|bill|balance)"
        r"|\b(quota|credits?|balance|trial) (has |have )?(run|ran) out|extra usage is required"
        r"|(not subscribed|requires an? (paid )?subscription)"
        r"|(账[号户]|用户)已?被?(封禁|禁用|停用|冻结|过期)"
        r"|(requests|tokens|models)[ -]per[ -]day|\b(weekly|daily) (usage|token|request) limit"
        r"|over your space quota|Key limit exceeded|subscription \S{1,60} is disabled"
        r"|(今日|当日|每日|本月|月間|今月|本日)[^\n。]{0,12}(上限|用完|用尽)"
        r"|(套餐|订阅|试用)已?(到期|过期)"
        r"|subscription does not have",
        status=(402,),
        keywords=r"quota (exceeded|exhausted)|exceeded (\w+ ){0,2}quota",
        unless=r"PerMinute|per[ _-](min|second|100 seconds)",
        hints=r"\bbilling\b|\bquota\b|usage limit|upgrade your plan|\bcredits\b|余额|额度",
    ),
    RuleSpec(
        "certificate",
        ErrorType.PERMANENT,
        "bad certificate: {subject} | TLS or host key check failed",
        "Renew or trust the certificate of {service}, or correct its TLS settings.",
        types="SSLCertVerificationError CertificateError ClientConnectorCertificateError"
        " CertificateException SSLPeerUnverifiedException BadHostKeyException"
        " CertPathValidatorException ServerFingerprintMismatch"
        " InsecureCertificateException",
        codes="CERTIFICATE_VERIFY_FAILED CERT_HAS_EXPIRED DEPTH_ZERO_SELF_SIGNED_CERT curl:60"
        " SELF_SIGNED_CERT_IN_CHAIN UNABLE_TO_VERIFY_LEAF_SIGNATURE ERR_TLS_CERT_ALTNAME_INVALID"
        " UNABLE_TO_GET_ISSUER_CERT_LOCALLY WRONG_VERSION_NUMBER UNSUPPORTED_PROTOCOL"
        " UnknownIssuer",
        says=r"certificate verif(y|ication) failed|\bx509: |self.signed certificate|ERR_CERT_"
        r"|certificate (has expired|is not (yet )?(valid|trusted))|SSL certificate problem"
        r"|unable to (get local issuer|verify the first) cert|PKIX path|invalid peer certificate"
        r"|(bad|unknown|untrusted|invalid) certificate|certificate.required|alert.unknown.ca"
        r"|alert:?.(handshake.failure|protocol.version)|wrong version number|Hostname mismatch"
        r"|Host key verification failed|HOST IDENTIFICATION HAS CHANGED|CA certificate bundle"
        r"|gave HTTP response to HTTPS client|server does not support SSL|record.layer.failure"
        r"|证书(验证失败|已?过期|无效)|証明書[^\n。]{0,12}(失敗|期限|無効)"
        r"|certificate (is )?(invalid|expired|revoked)|建立信任关系|信頼関係を確立できません"
        r"|failed to verify certificate|unknown authority|SSL connection is required",
        subject=r"verify failed: ([^(\n,]{4,60}?)(?: ?[(,]|$)"
        r"|x509: (?:certificate )?([^\n:]{4,50})",
        general_types="SSLError ClientSSLError SSLHandshakeException SSLVerificationError",
        hints=r"\bcertificates?\b|\bocsp\b",
    ),
    RuleSpec(
        "credentials",
        ErrorType.PERMANENT,
        "HTTP {status}: credentials refused | credentials are missing or wrong",
        "Supply valid credentials for {service}: {message}.",
        types="AuthenticationError AuthenticationException AuthenticationFailed NoCredentialsError"
        " PartialCredentialsError DefaultCredentialsError CredentialUnavailableError"
        " Unauthenticated"
        " InvalidPassword InvalidPasswordError ExpiredSignatureError TokenExpiredError"
        " SMTPAuthenticationError ProbableAuthenticationError SaslAuthenticationException"
        " BadCredentialsException UnauthorizedSSOTokenError NoAuthorizationError"
        " NoAuthTokenError TokenRetrievalError SSOTokenLoadError PasswordRequiredException",
        codes="invalid_api_key authentication_error invalid_grant invalid_client invalid_token"
        " invalid_auth token_expired API_KEY_INVALID UNAUTHENTICATED Unauthenticated ExpiredToken"
        " ExpiredTokenException InvalidAccessKeyId InvalidClientTokenId SignatureDoesNotMatch"
        " UnrecognizedClientException AuthFailure AuthenticationFailed InvalidAuthenticationToken"
        " NOAUTH WRONGPASS ENEEDAUTH SQLSTATE:28000 SQLSTATE:28P01 MySQL:1045 MySQL:1698 ORA:01017"
        " InvalidSignatureException MissingAuthenticationToken ACCESS_REFUSED ORA:28000"
        " ORA:28001",
        says=r"authentication (failed|required|failure|error)|failed to authenticate"
        r"|Login failed for|Access denied for user|no password supplied|no pg_hba\.conf entry"
        r"|requires authentication|\brole \S{1,80} does not exist|Permission denied \(publickey"
        r"|could not read Username|(invalid|incorrect|wrong) (user(name)?[ -](or |and )?)?password"
        r"|Bad credentials"
        r"|\b(incorrect|missing|no|expired|revoked"
        rf"|(locate|load|find|provide)( \w+){{0,2}}) {_SECRET}\b"
        rf"|{_SECRET}\b[^\n.,;]{{0,40}} (is|are|was|were|has|must be) (been )?"
        r"(invalid|missing|required|incorrect|expired|revoked|set|not (valid|set|found|provided))"
        r"|API key (not valid|expired)"
        r"|invalid (x-api-key|credentials|(access|bearer|auth\w*) token)"
        r"|\b(token|jwt|signature|session|password) (has |is |was )?(expired|revoked|been revoked)"
        r"|security token[^\n]{0,40} (invalid|expired)|\bAADSTS\d+|no basic auth credentials"
        r"|must be logged in|Could not automatically determine credentials"
        r"|failed to retrieve a token|(认证|鉴权|身份验证)失败|密码错误"
        r"|(令牌|密钥|token) ?(已?过期|无效)|无效的(令牌|密钥| ?API)|認証(に失敗|エラー)"
        r"|トークン[^\n。]{0,8}(期限|無効)|APIキー[^\n。]{0,8}(無効|正しく|設定)"
        r"|(session|login) (has )?timed out\W{0,3} (please )?(log|sign)|登录(失败|已?过期|超时)"
        r"|Unable to authenticate|invalid username[-/]password|ログイン(に失敗|できません)|未经授权"
        r"|Reauthentication is needed|bad auth\b|signature we calculated"
        r"|Input required and not supplied"
        r"|(failed|unable) to refresh (\w+ )?credentials"
        r"|no valid providers in chain|\b(log|sign) ?in again|re-?authenticate\b"
        r"|Password not accepted"
        rf"|{_SECRET} (is )?(not (found|set|provided|configured)|missing|invalid|required)\b"
        r"|could not read Password|terminal prompts disabled"
        r"|pg_hba\.conf (rejects|の設定|にホスト|记录|条目)"
        r"|is only authori[sz]ed for|invalid api key provided|密钥(不正确|错误)|no secret key"
        r"|API key has been (disabled|deleted|blocked)|Invalid JWT|密码不正确"
        r"|パスワードが(違|正しく|間違)"
        r"|\btoken (is|was) (invalid|not valid)"
        r"|(missing|invalid|no) (Authorization header|client secret)|\buser is locked"
        r"|(令牌|密钥|token) ?(已?失效|不合法|不正确)|未提供(令牌|密钥)|签名(错误|无效)"
        r"|(アクセストークン|認証情報)[がは](不正|正しく|無効)|アカウント[がは](ロック|停止|無効)",
        status=(401, 407, 511),
        general_types="Unauthorized RefreshError ClientAuthenticationError"
        " *AuthenticationError *AuthenticationException *AuthError *UnauthorizedError"
        " *CredentialsError InvalidCredentials* InvalidAPIKey*"
        " InvalidApiKey*",
        keywords=r"(un|not )authori[sz]ed|invalid api[ _-]?key|not (authenticated|logged in)"
        r"|invalid token(?! (in |at |.…))"
        r"|未授权|未登录|" + _BARE.format(401),
        refined=(("TypeError", r"Could not resolve authentication method"),),
        hints=r"credential|api[ _-]?key|authenticat|\b(access|refresh|auth) token"
        r"|please (log|sign) ?in|凭证|密钥|認証|有効期限",
    ),
    RuleSpec(
        "not-found",
        ErrorType.PERMANENT,
        "HTTP {status}: {subject} not found | HTTP {status}: {message} | {message}",
        "Check that {subject} exists at {service}, or correct its name."
        " | Create what is missing, or correct its name: {message}.",
        types="ImageNotFound RepositoryNotFoundError ResourceNotFoundException",
        codes="NoSuchBucket NoSuchKey NoSuchEntity ResourceNotFoundException model_not_found"
        " DeploymentNotFound BlobNotFound ContainerNotFound ResourceGroupNotFound NonExistentQueue"
        " QueueDoesNotExist ParameterNotFound index_not_found_exception model_decommissioned"
        " SubscriptionNotFound",
        says=r"\bmodel \S{1,100} (not found|does not exist)|try pulling it first|manifest unknown"
        r"|repository (\S{1,200} )?(not found|does not exist)|No such (image|container|bucket)"
        r"|(bucket|queue|key) does not exist|has been (decommissioned|retired)"
        r"|couldn't find remote ref|does not appear to be a git repository"
        r"|model (identifier|id|name) is invalid|not a valid model"
        r"|(deployment|resource|blob|container|topic|index|project)\b[^\n.]{0,30} does not exist"
        r"|no matching manifest for|server doesn't have a resource type"
        r"|\bmodel \S{1,100} (has been deprecated|is no longer available)",
        status=(404, 410),
        general_types="NotFound NotFoundError ResourceNotFoundError GoneError"
        " UnknownTopicOrPartition*",
        general_codes="NOT_FOUND NotFound not_found_error ResourceNotFound UnknownTopic*"
        " UNKNOWN_TOPIC_OR_PART*",
        keywords=r"\bnot found|未找到|找不到|不存在"
        r"|見つかりません|(?<!コンテキストに)存在しません|" + _BARE.format(404),
        subject=r"(?:url[:=]? ?'?|GET |POST )\w+://[^/\s]+(/[^\s?'#]*)|model [`\"']([\w.:/-]+)",
        hints=r"does not exist|doesn't exist|no longer (exists|available)",
    ),
    RuleSpec(
        "permission",
        ErrorType.PERMANENT,
        "no permission for {subject} | HTTP {status}: access denied | permission denied",
        "Grant access to {subject}. | Grant the account access to {endpoint}: {message}."
        " | Grant the missing permission: {message}.",
        types="PermissionError AccessDeniedException UnauthorizedAccessException"
        " InsufficientPrivilege InsufficientPrivilegeError NoPermissionError GatedRepoError"
        " TopicAuthorizationFailedError TopicAuthorizationException GroupAuthorizationFailedError"
        " redis.AuthorizationError ProbableAccessDeniedError",
        codes="EACCES EPERM EROFS WinError:5 WinError:1314 WinError:10013 Errno:13 SQLSTATE:42501"
        " MySQL:1044 MySQL:1142 MySQL:1130 MySQL:1227 SQLITE_READONLY NOPERM AccessDenied"
        " AccessDeniedException UnauthorizedOperation AuthorizationFailed AuthorizationFailure"
        " AuthorizationPermissionMismatch permission_error SERVICE_DISABLED ORA:01031"
        " WinError:740"
        " OptInRequired MissingSubscriptionRegistration",
        says=r"permission denied (for|to|on|while)\b|Access is denied|Operation not permitted"
        r"|not authori[sz]ed (to|on|for)\b|(not|n't) have (\w+ ){0,2}(permissions?|access)\b"
        r"|insufficient (permissions?|privileges?|(\w+ )?scopes?)|Read-only file system"
        r"|readonly database|pull access denied|access to the resource is denied|\bis forbidden: "
        r"|Resource not accessible by|must be (owner|superuser|root)"
        r"|API has not been used in project"
        r"|(location|country|region|territory)\b[^\n]{0,20} not supported|拒绝访问|存取被拒"
        r"|没有权限|无权(限|访问|使用|调用|进行)|无(使用|访问|操作)权限|权限不够|アクセスが拒否|権限がありません|許可がありません"
        r"|Permission to \S{1,200} denied|\(13: Permission denied\)|are you root\?"
        r"|Permission denied \(os error|(connect|open \S{1,200}|mkdir \S{1,200}): permission denied"
        r"|authorization failed|gated repo|Access denied to "
        r"|access to [^\n]{1,80} (is|was) (denied|restricted)"
        r"|访问被拒绝|需要提升|requires elevation|must be run as (root|admin)"
        r"|没有[^\n。]{1,16}权限|特権を保有していません|所需的特权"
        r"|not allowed to (access|connect to) th(e|is) (\w+ )?server"
        r"|organization must be verified|只读文件系统|不允许的操作|不在[^\n。]{0,6}白名单"
        r"|読み込み専用ファイルシステム|許可されていない操作"
        r"|操作並不被允許|拒絕不符權限|唯讀的檔案系統"
        r"|access to \w+ not granted|not meet scope"
        r"|\bIP( address)? (has been|is) (blocked|banned)|not available in your (region|country)"
        r"|must accept the (licen[sc]e|terms)|未开通|權限不足",
        status=(403, 451),
        general_types="PermissionDenied PermissionDeniedError Forbidden ForbiddenError"
        " AuthorizationException",
        general_codes="PERMISSION_DENIED PermissionDenied exit:126"
        " *AccessDenied* *_AUTHORIZATION_FAILED *AuthorizationFailed*",
        keywords=r"permission denied|access denied"
        r"|\bforbidden\b(?! (char|value|word|name|key|field|import))|权限不足|禁止访问|"
        + _BARE.format(403),
        subject=r"[Dd]enied[:,] (?:\w+ )?'([^'\n]+)'",
        hints=r"\bdenied\b|\bpermissions?\b|\bprivileges?\b|权限|権限|アクセス権|禁止",
    ),
    RuleSpec(
        "host-unknown",
        ErrorType.PERMANENT,
        "unknown host {endpoint} | unknown host",
        "Correct the host name of {service}, or the machine's DNS settings.",
        codes="ENOTFOUND WinError:11001 ERR_NAME_NOT_RESOLVED",
        says=r"Name or service not known|nodename nor servname|\bno such host|Name does not resolve"
        r"|No address associated with hostname|Domain name not found"
        r"|Unknown (MySQL )?server host|不知道这样的主机|未知的名称或服务|そのようなホストは不明"
        r"|名稱或服務未知"
        r"|名前またはサービスが不明",
        general_types="UnknownHostException gaierror NameResolutionError NXDOMAIN",
        keywords=r"Could not resolve host|getaddrinfo failed|unknown host",
    ),
)
